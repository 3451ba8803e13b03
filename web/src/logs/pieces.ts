/** Cuts a line into the pieces that differ in colour, link or highlight. */
import { findLinks, safeHref, type Range } from "../lib/links";
import { parseAnsi, type Run } from "./ansi";

export interface Piece extends Run {
  href?: string;
  match: boolean;
}

const mostMatches = 100;

export function toPieces(line: string, matcher?: RegExp): Piece[] {
  const runs = parseAnsi(line);
  const text = runs.map((run) => run.text).join("");
  const links = findLinks(text);
  const matches: Range[] = [];
  for (const match of matcher ? text.matchAll(matcher) : []) {
    if (match[0] && matches.push({ start: match.index, end: match.index + match[0].length }) === mostMatches) break;
  }
  const cuts = [...links, ...matches].flatMap(({ start, end }) => [start, end]).sort((a, b) => a - b);

  const pieces: Piece[] = [];
  let at = 0;
  const covers = ({ start, end }: Range) => start <= at && at < end;
  for (const run of runs) {
    for (const runEnd = at + run.text.length; at < runEnd;) {
      const end = Math.min(runEnd, cuts.find((cut) => cut > at) ?? runEnd);
      const link = links.find(covers);
      pieces.push({
        text: text.slice(at, end),
        style: run.style,
        href: link && safeHref(text.slice(link.start, link.end)),
        match: matches.some(covers),
      });
      at = end;
    }
  }
  return pieces;
}
