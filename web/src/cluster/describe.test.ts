import { expect, test } from "vitest";
import { runtimeVerdict, typeName, updateVerdict } from "../daemon/describe";
import { nodeVerdict, resourcesByNode, untoldRefusals } from "./describe";
import { big, empty, growing, waiting } from "./fixture";

test("a cluster's row has its stage while a task runs, and its nodes always", () => {
  expect(updateVerdict(growing)).toEqual({ health: "updating", text: "AddNodes: join (2/3)" });
  expect(updateVerdict(big)?.health).toBe("ok");
  expect(runtimeVerdict(growing)).toEqual({ health: "pending", text: "1/2 nodes" });
  expect(runtimeVerdict(big)).toEqual({ health: "error", text: "199/200 nodes" });
  expect(nodeVerdict({ ...empty, ready: 1, target: 1 })).toEqual({ health: "ok", text: "1/1 node" });
  expect(nodeVerdict(empty)).toEqual({ health: "idle", text: "No nodes" });
});

test("a resource says which cluster it is in, once, and why a pod has no node", () => {
  expect(typeName(waiting)).toBe("Kubernetes on dev");
  expect(typeName({ ...waiting, name: "web@dev" })).toBe("Kubernetes");
  expect(runtimeVerdict(waiting)?.text).toBe("No node: it waits for dev-work-2");
  expect([...resourcesByNode([growing, waiting])]).toEqual([["dev-work-1", ["web"]]]);
});

test("a refusal is not said twice", () => {
  const localCluster = { ...empty, refusals: ["NeedsRoot: no", "StaticPool: no"] };
  const status = { ...big.status, failure: { stage: "update", message: "refused: NeedsRoot: no" } };
  expect(untoldRefusals({ ...big, localCluster, status })).toEqual(["StaticPool: no"]);
});
