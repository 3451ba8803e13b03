import { expect, test } from "vitest";
import type { Update } from "../wire.gen";
import { headline, phasesOf } from "./phases";

const at = (ms: number) => new Date(ms).toISOString();
const update: Update = {
  spanID: "",
  method: "full",
  change: { since: at(1000), reasons: ["files changed", "triggered"], files: ["/p/a.go"], fileCount: 3 },
  startedAt: at(1010),
  steps: [
    { name: "build", startedAt: at(1010), finishedAt: at(1500) },
    { name: "deploy", startedAt: at(1500) },
  ],
};
const spans = (of: Update) => phasesOf(of, () => 1700).map(({ name, from, to }) => `${name} ${from}-${to}`);

test("an update runs from the save until now, or until it was ready", () => {
  expect(spans(update)).toEqual(["wait 0-10", "build 10-500", "deploy 500-700"]);
  expect(spans({ ...update, finishedAt: at(1600), readyAt: at(3000) }).slice(2)).toEqual([
    "deploy 500-600",
    "until ready 600-2000",
  ]);
});

test("the headline names the saved file", () => {
  expect(headline(update)).toBe("Saved a.go and 2 more, triggered");
});
