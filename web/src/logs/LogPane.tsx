import { signal } from "@preact/signals";
import { ArrowDown, ScrollText, SearchX } from "lucide-preact";
import { useContext, useLayoutEffect, useMemo } from "preact/hooks";
import { Logs } from "../daemon/source";
import { connection, run } from "../daemon/state";
import { attempt, copy, download } from "../lib/effects";
import { count } from "../lib/format";
import { params, setParams } from "../lib/router";
import { Empty } from "../ui/controls";
import type { LogQuery, Pod } from "../wire.gen";
import { plain } from "./ansi";
import type { Line } from "./buffer";
import { isFiltered, matcherOf, noFilters, queryOf, readFilters } from "./filters";
import { LogList } from "./LogList";
import type { Origin } from "./LogRow";
import { FilterBar, ToolBar } from "./LogBars";
import { Tail } from "./tail";

/** The last line that the user has cleared from each log, by run of the daemon. */
const cleared = signal<Record<string, number | undefined>>({});

const tabVisible = signal(!document.hidden);
document.addEventListener("visibilitychange", () => (tabVisible.value = !document.hidden));

interface Props {
  /** Names the log. */
  name: string;
  /** Empty for all. */
  resources: string[];
  pods: Pod[];
}

export function LogPane({ name, resources, pods }: Props) {
  const source = useContext(Logs);
  const filters = readFilters(params.value);
  const log = `${run.value ?? ""} ${name}`;
  const query: LogQuery = { ...queryOf(filters), resources, after: cleared.value[log] };
  const tail = useMemo(() => new Tail(source, query), [log, JSON.stringify(query)]);
  const matcher = useMemo(() => matcherOf(filters.term), [filters.term]);
  const wanted = tabVisible.value && (connection.value === "live" || connection.value === "snapshot");
  useLayoutEffect(() => {
    if (wanted) tail.open();
    return () => tail.close();
  }, [tail, wanted]);

  const origin: Origin = resources.length !== 1 ? "resource" : pods.length > 1 && !filters.pod ? "pod" : "none";
  const asText = (lines: Line[]) =>
    lines.map(({ span, text }) => `${origin === "resource" ? `${span.resource} | ` : ""}${plain(text)}\n`).join("");
  const clearUpTo = (seq: number | undefined) => {
    cleared.value = { ...cleared.value, [log]: seq };
  };
  return (
    <section class="logs" aria-label="Logs">
      <FilterBar tail={tail} filters={filters} matcher={matcher} pods={pods} />
      <div class="log-view">
        <LogList key={log + JSON.stringify(query)} tail={tail} origin={origin} matcher={matcher} />
        <Overlay tail={tail} filtered={isFiltered(filters)} />
      </div>
      <ToolBar
        tail={tail}
        copy={() => copy(asText(tail.buffer.lines), count(tail.buffer.lines.length, "line"))}
        download={() =>
          attempt(async () => download(`${name}.log`, new Blob([asText(await source.read(query))], { type: "text/plain" })))
        }
        clear={() => clearUpTo(tail.buffer.lines.at(-1)?.seq ?? query.after)}
        restore={query.after ? () => clearUpTo(undefined) : undefined}
      />
    </section>
  );
}

/** Says why there are no lines, or that there are newer ones. */
function Overlay({ tail, filtered }: { tail: Tail; filtered: boolean }) {
  if (tail.version.value === 0) return null;
  if (tail.buffer.lines.length > 0) {
    return tail.behind.value ? (
      <button type="button" class="primary catch-up" onClick={() => tail.follow(true)}>
        <ArrowDown /> New lines
      </button>
    ) : null;
  }
  return filtered ? (
    <Empty icon={SearchX} title="No line matches">
      {tail.error.value && <p role="alert">{tail.error.value}</p>}
      <button type="button" onClick={() => setParams(noFilters)}>
        Remove the filters
      </button>
    </Empty>
  ) : (
    <Empty icon={ScrollText} title="No lines yet">
      <p>Output appears here as it is written.</p>
    </Empty>
  );
}
