/** Shows the project's health in the browser's tab. */
import { computed, effect } from "@preact/signals";
import { connection, healthCounts, outline } from "../daemon/state";

const signs = {
  error: { colour: "#dc2626", shape: "M11 11l10 10M21 11l-10 10" },
  busy: { colour: "#d97706", shape: "M16 9v7l5 3" },
  ok: { colour: "#16a34a", shape: "M9 16.5l5 5 9-10" },
  offline: { colour: "#6b7280", shape: "M10 16h12" },
};

const verdict = computed((): [keyof typeof signs, string] => {
  if (connection.value !== "live" && connection.value !== "snapshot") return ["offline", "Offline"];
  const { error, updating, pending } = healthCounts.value;
  if (error > 0) return ["error", `✕ ${error} failing`];
  if (updating + pending > 0) return ["busy", `… ${updating + pending} pending`];
  return ["ok", "✓ Ready"];
});

const icon = computed(() => {
  const { colour, shape } = signs[verdict.value[0]];
  const svg = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 32 32"><rect width="32" height="32" rx="8" fill="${colour}"/><path d="${shape}" fill="none" stroke="#fff" stroke-width="3.5" stroke-linecap="round" stroke-linejoin="round"/></svg>`;
  return `data:image/svg+xml,${encodeURIComponent(svg)}`;
});

export function showHealthInTab(): void {
  effect(() => {
    document.title = [verdict.value[1], outline.value?.project.name, "joust"].filter(Boolean).join(" · ");
  });
  icon.subscribe((href) => document.querySelector("link[rel=icon]")?.setAttribute("href", href));
}
