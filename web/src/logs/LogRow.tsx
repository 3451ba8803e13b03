import { ChevronDown, ChevronRight } from "lucide-preact";
import { classes, clock, count } from "../lib/format";
import { memo } from "../lib/hooks";
import type { SpanInfo } from "../wire.gen";
import type { Line } from "./buffer";
import { findJSON, paintJSON } from "./json";
import { LogText } from "./LogText";

/** What tells the lines of one log apart. */
export type Origin = "resource" | "pod" | "none";

interface Props {
  line: Line;
  origin: Origin;
  matcher: RegExp | undefined;
  startsBuild: boolean;
  marked: boolean;
  unfolded: boolean;
  toggleFold: (seq: number) => void;
}

/** How much of a line is drawn, folded and unfolded. Copying and downloading take all of it. */
const longest = { folded: 2000, unfolded: 50_000 };

function originOf(span: SpanInfo, origin: Origin): string {
  return origin === "resource" ? span.resource : (span.pod?.split("-").at(-1) ?? "");
}

function colourOf(name: string): string {
  let hash = 0;
  for (let i = 0; i < name.length; i++) hash = (hash * 31 + name.charCodeAt(i)) % 9973;
  return `var(--ansi-${2 + (hash % 5)})`;
}

export const LogRow = memo(({ line, origin, matcher, startsBuild, marked, unfolded, toggleFold }: Props) => {
  // A progress bar redraws itself after each carriage return.
  const whole = line.text.slice(line.text.lastIndexOf("\r") + 1);
  const room = unfolded ? longest.unfolded : longest.folded;
  const shown = whole.slice(0, room);
  const found = findJSON(shown);
  const Chevron = unfolded ? ChevronDown : ChevronRight;
  const name = origin === "none" ? undefined : originOf(line.span, origin);
  return (
    <div class={classes("line", line.level, startsBuild && "starts-build", marked && "marked")} data-seq={line.seq}>
      <time>{clock(line.time)}</time>
      {name !== undefined && (
        <span
          class={`origin clip by-${origin}`}
          style={{ color: colourOf(name) }}
          title={origin === "pod" ? line.span.pod : name}
        >
          {name}
        </span>
      )}
      <span class="fold">
        {(found || whole.length > longest.folded) && (
          <button type="button" aria-label="Unfold this line" aria-expanded={unfolded} onClick={() => toggleFold(line.seq)}>
            <Chevron />
          </button>
        )}
      </span>
      <span class="text">
        <LogText text={found ? found.prefix + paintJSON(found.json, unfolded) : shown} matcher={matcher} />
        {whole.length > room && <span class="muted"> … {count(whole.length - room, "more character")}</span>}
      </span>
    </div>
  );
});
