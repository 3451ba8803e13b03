/** Stars and folded groups. They are kept by Tiltfile, since projects take turns on one port. */
import { computed } from "@preact/signals";
import { remembered, toggled } from "../lib/prefs";
import { outline } from "./state";

function projectList(name: string) {
  const lists = remembered<Record<string, string[] | undefined>>(name, {});
  const project = computed(() => outline.value?.project.tiltfile ?? "");
  const items = computed(() => lists.value[project.value] ?? []);
  const set = (next: string[]) => {
    lists.value = { ...lists.value, [project.value]: next };
  };
  return { items, set, toggle: (item: string) => set(toggled(items.value, item)) };
}

export const stars = projectList("stars");
export const foldedGroups = projectList("folded");
