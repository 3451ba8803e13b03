/** Filters, sorts and groups resources. */
import { healthOrder } from "../daemon/describe";
import { timeOf } from "../lib/format";
import type { Resource } from "../wire.gen";

export interface Group {
  /** Unique, unlike the title: a label may be called Starred. */
  key: string;
  title: string;
  resources: Resource[];
}

/** Whether each word of the text is in the resource's name, type, cluster, labels, tags or description. */
export function matches(resource: Resource, text: string): boolean {
  const { name, type, labels, tags = {}, description = "", cluster = "" } = resource;
  const known = [name, type, cluster, description, ...labels, ...Object.entries(tags).map((tag) => tag.join("="))]
    .join(" ")
    .toLowerCase();
  return text
    .toLowerCase()
    .split(/\s+/)
    .every((word) => known.includes(word));
}

type Order = (a: Resource, b: Resource) => number;

const collator = new Intl.Collator(undefined, { numeric: true });
const usualRank = ({ health }: Resource) => (health === "error" ? -1 : health === "disabled" ? 1 : 0);
const orders = new Map<string, Order>([
  ["name", (a, b) => collator.compare(a.name, b.name)],
  ["status", (a, b) => healthOrder.indexOf(a.health) - healthOrder.indexOf(b.health)],
  ["updated", (a, b) => (timeOf(b.status.lastDeployTime) ?? 0) - (timeOf(a.status.lastDeployTime) ?? 0)],
]);

/** Sorts by a column, backward if it starts with "-". With none, failures come first and then the Tiltfile's order. */
export function sorted(resources: readonly Resource[], column = ""): Resource[] {
  const order = orders.get(column.replace(/^-/, "")) ?? ((a, b) => usualRank(a) - usualRank(b));
  return resources.toSorted(column.startsWith("-") ? (a, b) => order(b, a) : order);
}

/** The starred resources, then one group a label, then the rest. A resource is in each group that fits it. */
export function grouped(resources: readonly Resource[], starred: readonly string[]): Group[] {
  const labels = [...new Set(resources.flatMap((resource) => resource.labels))].sort((a, b) => collator.compare(a, b));
  const group = (key: string, title: string, fits: (resource: Resource) => boolean) => ({
    key,
    title,
    resources: resources.filter(fits),
  });
  return [
    group("starred", "Starred", ({ name }) => starred.includes(name)),
    ...labels.map((label) => group(`label ${label}`, label, (resource) => resource.labels.includes(label))),
    group("rest", labels.length > 0 ? "Other" : "Resources", (resource) => resource.labels.length === 0),
  ].filter((candidate) => candidate.resources.length > 0);
}

/** Cuts the groups down to their first rows. */
export function firstRows(
  groups: readonly Group[],
  rows: number,
  folded: readonly string[] = [],
): { group: Group; shown: Resource[] }[] {
  let left = rows;
  return groups.flatMap((group) => {
    if (left <= 0) return [];
    const shown = folded.includes(group.key) ? [] : group.resources.slice(0, left);
    left -= shown.length;
    return [{ group, shown }];
  });
}

export const rowCount = (groups: readonly Group[]) => groups.reduce((sum, group) => sum + group.resources.length, 0);
