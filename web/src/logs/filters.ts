/** The filters of a log, which live in the address. term, level and source are spelt as in Tilt's. */
import type { Level, LogQuery, Source } from "../wire.gen";

export interface Filters {
  /** Text, or a regular expression between slashes. Case is ignored. */
  term: string;
  /** Whether lines that do not match the term are shown too. */
  context: boolean;
  level?: Level;
  source?: Source;
  pod?: string;
  container?: string;
  span?: string;
}

export function readFilters(params: URLSearchParams): Filters {
  const oneOf = <T extends string>(key: string, values: T[]) => values.find((value) => value === params.get(key));
  return {
    term: params.get("term") ?? "",
    context: params.has("context"),
    level: oneOf<Level>("level", ["debug", "warn", "error"]),
    source: oneOf<Source>("source", ["build", "runtime"]),
    pod: params.get("pod") ?? undefined,
    container: params.get("container") ?? undefined,
    span: params.get("span") ?? undefined,
  };
}

export const noFilters = { term: "", context: "", level: "", source: "", pod: "", container: "", span: "" };

export const isFiltered = (f: Filters) => [!f.context && f.term, f.level, f.source, f.pod, f.container, f.span].some(Boolean);

export const isRegExp = (term: string) => /^\/.*\/$/s.test(term);

const patternOf = (term: string) => (isRegExp(term) ? term.slice(1, -1) : term.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));

export function queryOf({ term, context, level = "info", ...selectors }: Filters): LogQuery {
  const pattern = context ? "" : patternOf(term);
  return { ...selectors, level, grep: pattern ? `(?i)${pattern}` : undefined };
}

/** What to highlight, if the term is something that a browser can match. */
export function matcherOf(term: string): RegExp | undefined {
  try {
    return patternOf(term) ? new RegExp(patternOf(term), "gi") : undefined;
  } catch {
    return undefined;
  }
}
