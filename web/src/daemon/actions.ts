/** What the page can ask the daemon to do. Each action shows its own failure, and resolves to whether it worked. */
import { attempt, download } from "../lib/effects";
import type { Args, Click, Enable, Resource, Target, TriggerMode } from "../wire.gen";
import { request } from "./http";
import { outline } from "./state";

const post = (path: string, body: object) => attempt(() => request(path, body));
const names = (resources: readonly Resource[]) => resources.map((resource) => resource.name);

/** The trigger modes: whether saves update a resource, and whether it has a first update unasked. */
const modes = { auto: 0, manualAfterFirst: 1, manual: 2, autoWithNoFirst: 3 };

export const isManual = ({ status }: Resource) =>
  status.triggerMode === modes.manualAfterFirst || status.triggerMode === modes.manual;
export const canDisable = (resource: Resource) => resource.type !== "tiltfile";

export function trigger(...resources: Resource[]): Promise<boolean> {
  const enabled = resources.filter((resource) => !resource.status.disabled);
  return attempt(async () => {
    for (const { name } of enabled) await request("trigger", { resource: name } satisfies Target);
  });
}

export const cancel = ({ name }: Resource) => post("cancel", { resource: name } satisfies Target);

export const setEnabled = (enabled: boolean, ...resources: Resource[]) =>
  post("enable", { enabled, resources: names(resources.filter(canDisable)) } satisfies Enable);

export function toggleTriggerMode({ name, status }: Resource): Promise<boolean> {
  const opposite = [modes.manualAfterFirst, modes.auto, modes.autoWithNoFirst, modes.manual];
  return post("trigger-mode", { resources: [name], mode: opposite[status.triggerMode] ?? modes.auto } satisfies TriggerMode);
}

export const click = (button: string, inputs?: Record<string, string>) => post("click", { button, inputs } satisfies Click);

export const setArgs = (args: string[]) => post("args", { args } satisfies Args);

export const saveSnapshot = (format: "html" | "json") =>
  attempt(async () => {
    const file = await (await request(`snapshot?format=${format}`)).blob();
    download(`${outline.value?.project.name ?? "joust"}-snapshot.${format}`, file);
  });
