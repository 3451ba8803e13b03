import { useContext, useEffect, useState } from "preact/hooks";
import { trigger } from "../daemon/actions";
import { Logs } from "../daemon/source";
import { canAct } from "../daemon/state";
import { classes } from "../lib/format";
import { resourcePath } from "../lib/router";
import type { Line } from "../logs/buffer";
import { LogText } from "../logs/LogText";
import { Link } from "../ui/Link";
import { HealthIcon } from "../ui/Status";
import type { Failure, Resource } from "../wire.gen";

const excerpt = { lines: 6, width: 400 };

/** The last output of what failed, without the daemon's own report of it. */
function useExcerpt({ name, status }: Resource, failure: Failure): Line[] {
  const source = useContext(Logs);
  const [lines, setLines] = useState<Line[]>([]);
  const { spanID: span, pod, container, message } = failure;
  useEffect(() => {
    let wanted = true;
    const show = (read: Line[]) => {
      if (wanted)
        setLines(
          read.filter(({ text, level }) => text.trim() && !(level === "error" && text.includes(message.split("\n")[0] ?? ""))),
        );
    };
    if (span || pod)
      source.read({ resources: [name], span, pod, container, level: "info", tail: excerpt.lines }).then(show, () => show([]));
    else show([]);
    return () => (wanted = false);
  }, [name, span, pod, container, message, status.restarts]);
  return lines;
}

export function FailureCard({ resource, failure }: { resource: Resource; failure: Failure }) {
  const lines = useExcerpt(resource, failure);
  return (
    <article class="failure" aria-label={`Failure of ${resource.name}`}>
      <header>
        <HealthIcon health="error" />
        <h2>
          <Link to={resourcePath(resource.name)}>{resource.name}</Link>
        </h2>
        <p class="cause">
          <LogText text={failure.message} />
        </p>
        <button type="button" disabled={!canAct.value} onClick={() => void trigger(resource)}>
          Try again
        </button>
      </header>
      {lines.length > 0 && (
        <pre>
          {lines.map(({ seq, text, own }) => (
            <div key={seq} class={classes("clip", own && "muted")}>
              <LogText text={text.slice(0, excerpt.width)} />
            </div>
          ))}
        </pre>
      )}
    </article>
  );
}
