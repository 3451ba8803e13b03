import { expect, test } from "vitest";
import { layOut, nodeSize } from "./layout";

const graph = (needs: Record<string, string[]>) => layOut(Object.entries(needs).map(([name, list]) => ({ name, needs: list })));

test("each node is right of what it needs, and nothing passes through a node", () => {
  const { places, edges } = graph({
    site: ["api", "db"],
    api: ["db", "cache"],
    worker: ["db"],
    db: [],
    cache: [],
    alone: ["gone"],
  });
  expect([...places.keys()].sort()).toEqual(["api", "cache", "db", "site", "worker"]);
  expect(edges).toHaveLength(5);
  for (const { from, to } of edges) expect(places.get(from)?.x).toBeLessThan(places.get(to)?.x ?? 0);
  const corners = [...places.values(), ...edges.flatMap(({ points }) => points.slice(1, -1))];
  for (const place of places.values()) {
    expect(corners.filter(({ x, y }) => x === place.x && y >= place.y && y <= place.y + nodeSize.height)).toEqual([place]);
  }
});

test("a cycle or an empty graph is laid out too", () => {
  expect(graph({ a: ["b"], b: ["a", "b"] }).edges).toHaveLength(1);
  expect(graph({})).toMatchObject({ edges: [], width: 0, height: 0 });
});
