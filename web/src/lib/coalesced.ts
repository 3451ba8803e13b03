/** Wraps work so that one run goes at a time, with a gap after each. Calls made meanwhile become one more run. */
export function coalesced(gap: number, work: () => Promise<void>): () => void {
  let state: "idle" | "busy" | "again" = "idle";
  const call = () => {
    const idle = state === "idle";
    state = idle ? "busy" : "again";
    if (idle) void work().finally(() => setTimeout(rested, gap));
  };
  const rested = () => {
    const again = state === "again";
    state = "idle";
    if (again) call();
  };
  return call;
}
