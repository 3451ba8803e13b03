/** Lays a dependency graph out from left to right, each node to the right of all that it needs. */

export interface GraphNode {
  name: string;
  needs: readonly string[];
}

export interface Point {
  x: number;
  y: number;
}

export interface Edge {
  from: string;
  to: string;
  /** The corners of the edge's path, which passes between the nodes of the columns that it crosses. */
  points: Point[];
}

export interface Layout {
  /** The top left corner of each node that has an edge. */
  places: Map<string, Point>;
  edges: Edge[];
  width: number;
  height: number;
}

export const nodeSize = { width: 208, height: 58 };
const gap = { x: 64, y: 16 };
const laneHeight = 4;

/** A node, or the lane that a long edge takes through a column. */
interface Slot {
  column: number;
  height: number;
  before: Slot[];
  after: Slot[];
  y: number;
}

export function layOut(nodes: readonly GraphNode[]): Layout {
  const known = new Set(nodes.map((node) => node.name));
  const needs = new Map(nodes.map((node) => [node.name, [...new Set(node.needs)].filter((name) => known.has(name))]));
  const columns: Slot[][] = [];
  const addSlot = (column: number, height: number): Slot => {
    const slot = { column, height, before: [], after: [], y: 0 };
    (columns[column] ??= []).push(slot);
    return slot;
  };

  const slots = new Map<string, Slot>();
  const routes: { from: string; to: string; path: Slot[] }[] = [];
  const visiting = new Set<string>();
  const place = (name: string): Slot => {
    const placed = slots.get(name);
    if (placed) return placed;
    visiting.add(name);
    // An edge that would close a cycle is left out.
    const sources = (needs.get(name) ?? []).filter((from) => !visiting.has(from)).map((from) => [from, place(from)] as const);
    visiting.delete(name);
    const slot = addSlot(Math.max(0, ...sources.map(([, source]) => source.column + 1)), nodeSize.height);
    slots.set(name, slot);
    for (const [from, source] of sources) {
      const path = [source];
      for (let last = source; last !== slot;) {
        const next = last.column + 1 === slot.column ? slot : addSlot(last.column + 1, laneHeight);
        last.after.push(next);
        next.before.push(last);
        path.push((last = next));
      }
      routes.push({ from, to: name, path });
    }
    return slot;
  };
  for (const [name, sources] of needs) if (sources.length > 0) place(name);

  for (const column of columns) stack(column, (slot) => slot.before);
  for (const column of columns.toReversed()) stack(column, (slot) => slot.after);
  for (const column of columns) stack(column, (slot) => slot.before);

  const all = columns.flat();
  const top = all.reduce((least, slot) => Math.min(least, slot.y), Infinity);
  for (const slot of all) slot.y -= top;
  return {
    places: new Map([...slots].map(([name, slot]) => [name, { x: left(slot), y: slot.y }])),
    edges: routes.map(({ from, to, path }) => ({ from, to, points: path.flatMap(ends).slice(1, -1) })),
    width: Math.max(0, columns.length * (nodeSize.width + gap.x) - gap.x),
    height: all.reduce((most, slot) => Math.max(most, slot.y + slot.height), 0),
  };
}

const left = (slot: Slot) => slot.column * (nodeSize.width + gap.x);
const middle = (slot: Slot) => slot.y + slot.height / 2;
const mean = (values: number[]) => values.reduce((sum, value) => sum + value, 0) / values.length;
const ends = (slot: Slot): Point[] => [0, nodeSize.width].map((dx) => ({ x: left(slot) + dx, y: middle(slot) }));

/** Moves each slot of a column as near to its neighbours as it gets without overlapping another. */
function stack(column: Slot[], neighbours: (slot: Slot) => Slot[]): void {
  const wishes = column
    .map((slot) => ({ slot, y: neighbours(slot).length > 0 ? mean(neighbours(slot).map(middle)) - slot.height / 2 : slot.y }))
    .sort((a, b) => a.y + a.slot.height / 2 - (b.y + b.slot.height / 2));
  let free = -Infinity;
  for (const { slot, y } of wishes) {
    slot.y = Math.max(y, free);
    free = slot.y + slot.height + gap.y;
  }
  const drift = mean(wishes.map(({ slot, y }) => slot.y - y));
  for (const slot of column) slot.y -= drift;
}

/** An SVG path through an edge's points, curved between columns and straight within them. */
export function edgePath(points: readonly Point[]): string {
  return points
    .map((point, i) => {
      const last = points[i - 1];
      if (!last) return `M${point.x},${point.y}`;
      const midway = (last.x + point.x) / 2;
      return `C${midway},${last.y} ${midway},${point.y} ${point.x},${point.y}`;
    })
    .join(" ");
}
