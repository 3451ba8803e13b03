import { expect, test } from "vitest";
import type { LogUpdate, Placement } from "../wire.gen";
import { LogBuffer } from "./buffer";
import { Tail } from "./tail";

/** A tail with room for ten lines, and a daemon that sends what the test says. */
function openTail() {
  let receive: ((update: LogUpdate) => void) | undefined;
  const subscribe = (_: unknown, to: typeof receive) => {
    receive = to;
    return () => (receive = undefined);
  };
  const tail = new Tail({ subscribe, read: () => Promise.resolve([]) }, {}, new LogBuffer({ lines: 10, characters: 1000 }));
  tail.open();
  const send = (placement: Placement, from: number, to: number) => {
    const run = { seq: from, span: 0, time: "", level: "info" as const, texts: Array<string>(to - from + 1).fill("x") };
    receive?.({
      id: 1,
      placement,
      history: "complete",
      batch: { spans: [{ id: "b", resource: "api", source: "build" }], runs: [run] },
    });
  };
  const held = () => [tail.buffer.lines[0]?.seq, tail.buffer.lines.at(-1)?.seq, tail.buffer.lines.length];
  return { tail, send, held, subscribed: () => receive !== undefined };
}

test("a followed log keeps its newest lines, with no hole", () => {
  const { tail, send, held } = openTail();
  send("replace", 5, 6);
  send("prepend", 3, 4);
  send("append", 7, 8);
  expect(held()).toEqual([3, 8, 6]);
  send("append", 9, 30);
  send("prepend", 1, 2);
  expect(held()).toEqual([21, 30, 10]);
  expect(tail.buffer.history).toBe("cut");
});

test("nothing is taken from under a reader, who catches up on following again", () => {
  const { tail, send, held, subscribed } = openTail();
  send("replace", 1, 5);
  tail.follow(false);
  send("append", 6, 12);
  send("append", 13, 14);
  expect([held(), tail.behind.value, subscribed()]).toEqual([[1, 12, 12], true, false]);
  tail.follow(true);
  send("replace", 90, 92);
  expect([held(), tail.behind.value]).toEqual([[90, 92, 3], false]);
});

test("jumps pause, and go round at the ends", () => {
  const { tail, send } = openTail();
  send("replace", 1, 9);
  const jump = (step: 1 | -1) => tail.jump(step, ({ seq }) => seq % 4 === 0) && tail.marked.value?.seq;
  expect([jump(-1), jump(-1), jump(-1), jump(1)]).toEqual([8, 4, 8, 4]);
  expect(tail.following.value).toBe(false);
  expect(tail.jump(1, () => false)).toBe(false);
});
