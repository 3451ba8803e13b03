/** The address of the page. A snapshot is one file, so it keeps its address in the fragment. */
import { computed, signal } from "@preact/signals";

const inFragment = document.getElementById("snapshot") !== null;

const read = () => new URL(inFragment ? location.hash.slice(1) || "/" : location.pathname + location.search, "http://page");
const address = signal(read());
addEventListener("popstate", () => (address.value = read()));

export const path = computed(() => address.value.pathname);
export const params = computed(() => address.value.searchParams);

export const hrefOf = (to: string) => (inFragment ? `#${to}` : to);

export function navigate(to: string): void {
  history.pushState(null, "", hrefOf(to));
  address.value = read();
}

type Params = Record<string, string | undefined>;

export function withParams(to: string, values: Params): string {
  const search = new URLSearchParams(Object.entries(values).flatMap(([key, value]) => (value ? [[key, value]] : [])));
  return search.size > 0 ? `${to}?${search.toString()}` : to;
}

/** Changes some parameters, with no new entry in the history. An empty value removes one. */
export function setParams(values: Params): void {
  history.replaceState(null, "", hrefOf(withParams(path.value, { ...Object.fromEntries(params.value), ...values })));
  address.value = read();
}

/** The names that Tilt's addresses give to the logs of several resources. */
export const allResources = "(all)";
export const starredResources = "(starred)";

export const resourcePath = (name: string, values: Params = {}) => withParams(`/r/${encodeURIComponent(name)}/overview`, values);

export function resourceOf(pathname: string): string | undefined {
  const name = /^\/r\/([^/]+)/.exec(pathname)?.[1];
  try {
    return name && decodeURIComponent(name);
  } catch {
    return name;
  }
}
