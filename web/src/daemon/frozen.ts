/** A snapshot in the place of a daemon. */
import { plain } from "../logs/ansi";
import { pageRoom, unpack, type Line } from "../logs/buffer";
import type { Level, LogBatch, LogQuery, LogRun, LogUpdate, Snapshot, SpanInfo } from "../wire.gen";
import type { LogSource } from "./source";
import { applyDelta, connection, frozenAt } from "./state";

const levels: Level[] = ["debug", "info", "warn", "error"];

export function openSnapshot({ state, createdAt, logs }: Snapshot): LogSource {
  const { resources, ...rest } = state;
  applyDelta({ outline: { ...rest, names: resources.map((resource) => resource.name) }, resources });
  frozenAt.value = Date.parse(createdAt);
  connection.value = "snapshot";
  return {
    subscribe(query, receive) {
      const update: LogUpdate = { id: 0, placement: "replace", batch: {}, history: "complete" };
      try {
        update.batch = select(logs, { ...query, tail: pageRoom.lines });
        if (update.batch.runs?.length === pageRoom.lines) update.history = "cut";
      } catch (error) {
        update.error = String(error);
      }
      receive(update);
      return () => undefined;
    },
    read: (query): Promise<Line[]> => Promise.resolve(unpack(select(logs, query))),
  };
}

/** Does what the daemon does with a query. The result has a run for each line. */
export function select({ spans = [], runs = [] }: LogBatch, query: LogQuery): LogBatch {
  const wanted = spans.map((span) => admits(query, span));
  const grep = query.grep ? new RegExp(query.grep.replace(/^\(\?i\)/, ""), "i") : undefined;
  const selected: LogRun[] = [];
  for (const run of runs) {
    if (!wanted[run.span] || levels.indexOf(run.level) < levels.indexOf(query.level ?? "debug")) continue;
    run.texts.forEach((text, i) => {
      const seq = run.seq + i;
      if (seq > (query.after ?? 0) && (!grep || grep.test(plain(text)))) selected.push({ ...run, seq, texts: [text] });
    });
  }
  return { spans, runs: query.tail ? selected.slice(-query.tail) : selected };
}

function admits(query: LogQuery, span: SpanInfo): boolean {
  const agrees = (asked?: string, actual?: string) => !asked || asked === actual;
  return (
    (!query.resources?.length || query.resources.includes(span.resource)) &&
    agrees(query.span, span.id) &&
    agrees(query.source, span.source) &&
    agrees(query.pod, span.pod) &&
    agrees(query.container, span.container)
  );
}
