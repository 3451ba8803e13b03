import { computed, signal } from "@preact/signals";
import { useMemo } from "preact/hooks";
import { frozenAt } from "../daemon/state";
import { ago } from "../lib/format";

let ticker: number | undefined;
const tick = signal(0, {
  watched: () => (ticker = window.setInterval(() => tick.value++, 1000)),
  unwatched: () => clearInterval(ticker),
});

/** The time now, or that of the snapshot. Whatever reads it runs again each second. */
export function now(): number {
  return frozenAt.value ?? (tick.value, Date.now());
}

export function Ago({ time }: { time: string | null | undefined }) {
  // Bound to the text node, so a tick renders nothing.
  const text = useMemo(() => computed(() => (time ? ago(now() - Date.parse(time)) : "")), [time]);
  return time ? (
    <time dateTime={time} title={new Date(time).toString()}>
      {text}
    </time>
  ) : null;
}
