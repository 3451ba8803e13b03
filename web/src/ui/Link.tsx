import { ArrowUpRight } from "lucide-preact";
import type { AnchorHTMLAttributes } from "preact";
import { safeHref, shortAddress } from "../lib/links";
import { hrefOf, navigate } from "../lib/router";
import type { UIResourceLink } from "../wire.gen";

type Props = { to: string } & Omit<AnchorHTMLAttributes, "href" | "role">;

/** A link within the app. */
export function Link({ to, ...rest }: Props) {
  const follow = (event: MouseEvent) => {
    if (event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    navigate(to);
  };
  return <a {...rest} href={hrefOf(to)} onClick={follow} />;
}

/** A resource's link. One that is not safe to follow is shown as text. */
export function Endpoint({ link: { url = "", name } }: { link: UIResourceLink }) {
  const href = safeHref(url.replace("//0.0.0.0", `//${location.hostname || "localhost"}`));
  const label = <span class="clip">{name || shortAddress(url)}</span>;
  return href ? (
    <a class="endpoint" href={href} title={url} target="_blank" rel="noopener noreferrer">
      {label}
      <ArrowUpRight />
    </a>
  ) : (
    <span class="endpoint" title={url}>
      {label}
    </span>
  );
}
