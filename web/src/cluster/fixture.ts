/** The resources of a project with two clusters, for tests. */
import type { ClusterNode, LocalCluster, Pod, Resource } from "../wire.gen";

const noon = "2026-03-02T12:00:00Z";

const resource = (name: string, type: string, more: Partial<Resource>): Resource => ({
  name,
  type,
  health: "ok",
  status: { triggerMode: 0, ready: true, update: "ok", runtime: "ok" },
  hasLiveUpdate: false,
  ...{ labels: [], dependsOn: [], pods: [], forwards: [], buttons: [] },
  ...more,
});

const pod = (name: string, node?: string): Pod => ({
  ...{ name, node, uid: name, namespace: "default", createdAt: noon, deleting: false, errors: [], containers: [] },
  ...(node ? { phase: "Running", status: "Running" } : { phase: "Pending", status: "Pending" }),
});

const ready = (name: string): ClusterNode => ({ name, health: "ok", state: "Ready" });

export const empty: LocalCluster = {
  ...{ phase: "Pending", summary: "no nodes", ready: 0, target: 0 },
  ...{ facts: [], pools: [], loadBalancers: [], plan: [], previous: [], refusals: [] },
};

export const growing = resource("dev", "cluster", {
  localCluster: {
    ...empty,
    ...{ phase: "Scheduled", summary: "AddNodes: join (2/3)", ready: 1, target: 2 },
    facts: [{ name: "Kubeconfig", value: "/state/dev/kubeconfig" }],
    pools: [
      {
        ...{ name: "work", health: "updating", ready: 1, target: 2, remarks: ["autoscaled 0–3"] },
        nodes: [{ name: "dev-work-2", health: "updating", state: "Starting" }, ready("dev-work-1")],
      },
    ],
    task: {
      type: "AddNodes",
      description: "Add 1 node to work",
      step: "wait until they are Ready",
      stages: [
        { name: "infra", health: "ok", steps: ["make the nodes"] },
        { name: "join", health: "updating", steps: ["start the nodes", "wait until they are Ready"] },
        { name: "kube", health: "idle", steps: ["set labels"] },
      ],
    },
    plan: [{ type: "PatchNodes", description: "Change the labels of work", stages: [] }],
    previous: [
      {
        type: "AddNodes",
        description: "Add 1 node",
        health: "error",
        startedAt: noon,
        finishedAt: noon,
        error: "<b>no memory</b>",
      },
    ],
    autoscaler: {
      mode: "builtin",
      notes: [{ nodes: ["dev-work-1"], reason: "it is busy", text: "dev-work-1 stays: it is busy" }],
      decisions: [{ time: noon, pool: "work", action: "grow", reason: "Growing the pool work from 1 to 2." }],
    },
  },
});

export const big = resource("big", "cluster", {
  localCluster: {
    ...empty,
    ...{ phase: "Done", summary: "199/200 nodes", ready: 199, target: 200 },
    pools: [
      {
        ...{ name: "fleet", health: "error", ready: 199, target: 200, remarks: [] },
        nodes: [
          { name: "big-fleet-200", health: "error", state: "Not ready" },
          ...Array.from({ length: 199 }, (_, i) => ready(`big-fleet-${i + 1}`)),
        ],
      },
    ],
    loadBalancers: [
      {
        name: "front",
        hosts: ["front.big.localhost"],
        roles: [
          {
            ...{
              name: "http",
              protocol: "tcp",
              address: "front.big.localhost:8080",
              targetPort: 30080,
              health: "pending",
              healthy: 1,
            },
            backends: [
              { node: "big-fleet-200", healthy: false, connections: 0 },
              { node: "big-fleet-1", healthy: true, connections: 12 },
            ],
          },
        ],
      },
    ],
  },
});

export const waiting = resource("web", "kubernetes", {
  cluster: "dev",
  health: "pending",
  status: { triggerMode: 0, ready: false, update: "ok", runtime: "pending", runtimeMessage: "pod web-c: Pending" },
  pods: [pod("web-a", "dev-work-1"), pod("web-b", "dev-work-1"), pod("web-c")],
  scaling: [{ pods: ["web-c"], reason: "it waits for dev-work-2", text: "web-c has no node: it waits for dev-work-2" }],
});
