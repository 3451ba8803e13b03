/** A resource's state in words. */
import { nodeVerdict, taskVerdict } from "../cluster/describe";
import { capitalised, count, duration, timeOf } from "../lib/format";
import type { Container, Health, Pod, Resource } from "../wire.gen";

export interface Verdict {
  health: Health;
  text: string;
}

export const healthNames: Record<Health, string> = {
  error: "Failing",
  updating: "Updating",
  pending: "Pending",
  ok: "Ready",
  idle: "Not started",
  disabled: "Disabled",
};

/** From the most urgent to the least. */
export const healthOrder = Object.keys(healthNames) as Health[];

export const typeName = ({ name, type, cluster }: Resource) =>
  capitalised(type) + (cluster && !name.endsWith(`@${cluster}`) ? ` on ${cluster}` : "");

export function updateVerdict({ status, localCluster }: Resource): Verdict | undefined {
  if (status.disabled) return { health: "disabled", text: "Disabled" };
  const stage = localCluster && taskVerdict(localCluster);
  if (stage) return stage;
  switch (status.update) {
    case "in_progress": {
      const step = status.current?.steps?.findLast((candidate) => !candidate.finishedAt);
      const progress = step?.total ? ` ${step.done ?? 0}/${step.total}` : "";
      return { health: "updating", text: step ? `Updating: ${step.name}${progress}` : "Updating" };
    }
    case "pending":
      return { health: "pending", text: capitalised(status.waiting?.message ?? "pending") };
    case "error":
      return { health: "error", text: "Update failed" };
    case "ok": {
      const last = status.history?.[0];
      if (last?.method === "resume") return { health: "ok", text: "Resumed" };
      const took = duration((timeOf(last?.finishedAt) ?? 0) - (timeOf(last?.startedAt) ?? 0));
      return { health: "ok", text: `${last?.method === "sync" ? "Synced" : "Updated"} in ${took}` };
    }
    case "none":
      return { health: "idle", text: "Not started" };
    default:
      return undefined;
  }
}

export function runtimeVerdict({ status, localCluster, scaling }: Resource): Verdict | undefined {
  if (status.disabled) return undefined;
  if (localCluster) return nodeVerdict(localCluster);
  const message = status.runtimeMessage?.split("\n")[0];
  switch (status.runtime) {
    case "ok":
      return { health: "ok", text: status.running ? "Running" : "Ready" };
    case "pending":
      return { health: "pending", text: scaling?.[0] ? `No node: ${scaling[0].reason}` : message || "Starting" };
    case "error":
      return { health: "error", text: message || "Failed" };
    default:
      return undefined;
  }
}

/** The one thing most worth saying of a resource. */
export function summary(resource: Resource): string {
  const verdicts = [updateVerdict(resource), runtimeVerdict(resource)];
  const telling = resource.health === "ok" ? verdicts.toReversed() : verdicts;
  return telling.find((verdict) => verdict?.health === resource.health)?.text ?? healthNames[resource.health];
}

/** Whether there are saves that wait for the user's trigger. */
export const hasHeldChanges = ({ status }: Resource) =>
  status.pending !== undefined && !status.disabled && status.update !== "pending" && status.update !== "in_progress";

export const warningsOf = ({ warnings = [], status }: Resource) => [
  ...new Set([...warnings, ...(status.history?.[0]?.warnings ?? [])]),
];

export function podVerdict(pod: Pod): Verdict {
  const containers = pod.containers ?? [];
  const text = pod.status || pod.phase;
  if (pod.deleting) return { health: "idle", text: "Terminating" };
  if (pod.phase === "Succeeded") return { health: "ok", text };
  if (containers.length > 0 && containers.every((container) => container.ready)) return { health: "ok", text: "Ready" };
  const failing = [...(pod.initContainers ?? []), ...containers].some(
    (container) => containerVerdict(container).health === "error",
  );
  if (failing || pod.phase === "Failed") return { health: "error", text };
  return { health: "pending", text: text === "Running" ? "Not ready" : text };
}

export function containerVerdict({ state, ready, restarts }: Container): Verdict {
  const again = restarts > 0 ? `, ${count(restarts, "restart")}` : "";
  if (state.terminated) {
    const { exitCode } = state.terminated;
    return exitCode === 0
      ? { health: "ok", text: `completed${again}` }
      : { health: "error", text: `exit code ${exitCode}${again}` };
  }
  if (state.running) return ready ? { health: "ok", text: `running${again}` } : { health: "pending", text: `not ready${again}` };
  const reason = state.waiting?.reason || "waiting";
  return { health: /BackOff|Err|Invalid/.test(reason) ? "error" : "pending", text: reason + again };
}
