import { Layers, Star } from "lucide-preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { summary } from "../daemon/describe";
import { stars } from "../daemon/marks";
import { resources } from "../daemon/state";
import { memo, useGrowing, useKeys } from "../lib/hooks";
import { allResources, navigate, resourcePath, starredResources } from "../lib/router";
import { firstRows, grouped, matches, rowCount, sorted } from "../overview/arrange";
import { SearchBox } from "../ui/controls";
import { Link } from "../ui/Link";
import { HealthIcon } from "../ui/Status";
import type { Resource } from "../wire.gen";

const Item = memo(({ resource, current }: { resource: Resource; current: boolean }) => (
  <Link to={resourcePath(resource.name)} class={resource.health} aria-current={current && "page"} title={summary(resource)}>
    <HealthIcon health={resource.health} named />
    <span class="clip">{resource.name}</span>
  </Link>
));

export function Sidebar({ current }: { current: string }) {
  const [text, setText] = useState("");
  const groups = grouped(sorted(resources.value.filter((resource) => matches(resource, text))), stars.items.value);
  const rows = useGrowing(rowCount(groups));
  const names = [allResources, ...new Set(groups.flatMap((group) => group.resources.map(({ name }) => name)))];
  const open = (name: string | undefined) => name && navigate(resourcePath(name));
  useKeys({ j: () => open(names[names.indexOf(current) + 1]), k: () => open(names[names.indexOf(current) - 1]) });

  const nav = useRef<HTMLElement>(null);
  useLayoutEffect(() => {
    nav.current?.querySelector("[aria-current=page]")?.scrollIntoView({ block: "nearest" });
  }, [current]);
  return (
    <nav ref={nav} class="sidebar" aria-label="Resources">
      <SearchBox label="Filter resources" main={false} value={text} onInput={setText} onEnter={() => open(names[1])} />
      <Link to={resourcePath(allResources)} aria-current={current === allResources && "page"}>
        <Layers /> All logs
      </Link>
      {stars.items.value.length > 0 && (
        <Link to={resourcePath(starredResources)} aria-current={current === starredResources && "page"}>
          <Star /> Starred logs
        </Link>
      )}
      {firstRows(groups, rows).map(({ group, shown }) => (
        <div key={group.key} role="group" aria-label={group.title}>
          <p class="caption clip">{group.title}</p>
          {shown.map((resource) => (
            <Item key={resource.name} resource={resource} current={resource.name === current} />
          ))}
        </div>
      ))}
    </nav>
  );
}
