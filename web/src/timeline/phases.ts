/** An update as stretches of time, from the save to being ready. */
import { capitalised, timeOf } from "../lib/format";
import type { Resource, Update } from "../wire.gen";

export interface Phase {
  name: string;
  kind: "wait" | "step" | "failed" | "skipped" | "start";
  /** Milliseconds since the save. */
  from: number;
  to: number;
}

/** Newest first, with the one under way. */
export const updatesOf = ({ status }: Resource): Update[] => [
  ...(status.current ? [status.current] : []),
  ...(status.history ?? []),
];

/** now ends whatever is still under way, and is called only then. */
export function phasesOf(update: Update, now: () => number): Phase[] {
  const started = timeOf(update.startedAt) ?? 0;
  const saved = Math.min(started, timeOf(update.change.since) ?? started);
  const finished = timeOf(update.finishedAt) ?? now();
  const phase = (name: string, kind: Phase["kind"], from: number, to: number): Phase => ({
    name,
    kind,
    from: from - saved,
    to: Math.max(from, to) - saved,
  });

  const steps = (update.steps ?? []).map((step) =>
    phase(
      step.name,
      step.failed ? "failed" : step.skipped ? "skipped" : "step",
      timeOf(step.startedAt) ?? started,
      timeOf(step.finishedAt) ?? finished,
    ),
  );
  const ready = timeOf(update.readyAt) ?? finished;
  return [
    phase("wait", "wait", saved, started),
    ...(steps.length > 0 ? steps : [phase("update", update.error ? "failed" : "step", started, finished)]),
    ...(ready > finished ? [phase("until ready", "start", finished, ready)] : []),
  ];
}

export const lengthOf = (phases: readonly Phase[]) => Math.max(...phases.map(({ to }) => to));

/** Why the update was made, in a few words. */
export function headline({ change }: Update): string {
  const { files = [], fileCount = files.length } = change;
  const file = files[0]?.split(/[/\\]/).at(-1);
  const others = fileCount > 1 ? ` and ${fileCount - 1} more` : "";
  const reasons = (change.reasons ?? []).map((reason) =>
    reason === "files changed" && file ? `saved ${file}${others}` : reason,
  );
  return capitalised(reasons.join(", ") || "update");
}
