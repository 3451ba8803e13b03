/** What the page knows of the daemon. */
import { computed, signal } from "@preact/signals";
import type { Delta, Health, Outline, Resource } from "../wire.gen";

export type Connection = "connecting" | "live" | "lost" | "locked" | "snapshot";

export const connection = signal<Connection>("connecting");
export const outline = signal<Outline | undefined>(undefined);
/** In display order. A resource that has not changed keeps its identity, which spares its row a render. */
export const resourcesByName = signal<ReadonlyMap<string, Resource>>(new Map());
/** When a snapshot was taken. */
export const frozenAt = signal<number | undefined>(undefined);
/** Whether API objects are on show. While they are, objectChanges rises after each change to one. */
export const showsObjects = signal(false);
export const objectChanges = signal(0);

export const resources = computed(() => [...resourcesByName.value.values()]);
export const canAct = computed(() => connection.value === "live");
/** Tells one run of the daemon from the next. */
export const run = computed(() => outline.value?.project.startedAt);

export const healthCounts = computed(() => countHealth(resources.value));

export function countHealth(list: readonly Resource[]): Record<Health, number> {
  const counts = { error: 0, updating: 0, pending: 0, ok: 0, idle: 0, disabled: 0 };
  for (const resource of list) counts[resource.health]++;
  return counts;
}

export function applyDelta(delta: Delta): void {
  if (delta.outline) outline.value = delta.outline;
  const known = new Map(resourcesByName.value);
  for (const resource of delta.resources ?? []) known.set(resource.name, resource);
  const next = new Map<string, Resource>();
  for (const name of outline.value?.names ?? []) {
    const resource = known.get(name);
    if (resource) next.set(name, resource);
  }
  resourcesByName.value = next;
}
