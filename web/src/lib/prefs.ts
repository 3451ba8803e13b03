/** The choices that the browser remembers. */
import { signal, type Signal } from "@preact/signals";

/** A signal that outlives the page, where the browser has storage. */
export function remembered<T>(name: string, initial: T): Signal<T> {
  const key = `joust.${name}`;
  const value = signal(initial);
  try {
    const stored: unknown = JSON.parse(localStorage.getItem(key) ?? "null");
    if (stored !== null && typeof stored === typeof initial) value.value = stored as T;
    value.subscribe((latest) => localStorage.setItem(key, JSON.stringify(latest)));
  } catch {
    // The choice then lasts as long as the page.
  }
  return value;
}

export type Theme = "system" | "light" | "dark";

export const theme = remembered<Theme>("theme", "system");
export const wrapLines = remembered("wrap", true);
export const showTimes = remembered("times", true);
export const largeText = remembered("largeText", false);
export const letterKeys = remembered("letterKeys", true);

export function nextTheme(): void {
  theme.value = ({ system: "dark", dark: "light", light: "system" } as const)[theme.value];
}

export const toggled = (list: readonly string[], item: string) =>
  list.includes(item) ? list.filter((other) => other !== item) : [...list, item];
