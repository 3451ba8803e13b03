/** A cluster's state in words. */
import type { Verdict } from "../daemon/describe";
import type { Health, LocalCluster, Resource, Role } from "../wire.gen";

export const stageNames: Partial<Record<Health, string>> = {
  ok: "done",
  updating: "under way",
  idle: "to come",
};

const share = (some: number, all: number, noun: string) =>
  some + all === 0 ? `No ${noun}s` : `${some}/${all} ${noun}${all === 1 ? "" : "s"}`;

export function nodeVerdict({ ready, target, pools }: LocalCluster): Verdict {
  const text = share(ready, target, "node");
  if (pools.some(({ health }) => health === "error")) return { health: "error", text };
  return { health: ready !== target ? "pending" : target === 0 ? "idle" : "ok", text };
}

export const backendVerdict = ({ health, healthy, backends }: Role): Verdict => ({
  health,
  text: share(healthy, backends.length, "backend"),
});

/** The stage under way, if there is one. */
export const taskVerdict = ({ task, summary }: LocalCluster): Verdict | undefined =>
  task && { health: "updating", text: summary };

/** The refusals that the resource's failure does not quote. */
export const untoldRefusals = ({ localCluster, status }: Resource) =>
  (localCluster?.refusals ?? []).filter((refusal) => !status.failure?.message.includes(refusal));

/** Names the resources that have pods on each node. */
export function resourcesByNode(resources: readonly Resource[]): Map<string, string[]> {
  const byNode = new Map<string, string[]>();
  for (const { name, pods } of resources) {
    for (const node of new Set(pods.flatMap((pod) => pod.node ?? []))) byNode.set(node, [...(byNode.get(node) ?? []), name]);
  }
  return byNode;
}
