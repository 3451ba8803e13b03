import { expect, test, vi } from "vitest";
import { coalesced } from "./coalesced";

test("calls made during a run become one more run, and none follows unasked", async ({ onTestFinished }) => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const work = vi.fn(() => Promise.resolve());
  const call = coalesced(200, work);
  for (let i = 0; i < 5; i++) call();
  expect(work).toHaveBeenCalledTimes(1);
  await vi.advanceTimersByTimeAsync(10_000);
  expect(work).toHaveBeenCalledTimes(2);
  call();
  expect(work).toHaveBeenCalledTimes(3);
});
