/** Turns terminal escape sequences into styled runs of text. Everything but colour and emphasis is dropped. */

export interface Style {
  /** A CSS colour. */
  fg?: string;
  bg?: string;
  bold?: boolean;
  dim?: boolean;
  italic?: boolean;
  underline?: boolean;
  inverse?: boolean;
}

export interface Run {
  text: string;
  style: Style;
}

/* eslint-disable no-control-regex -- control characters are this file's subject */
const escapes =
  /\x1b\[([0-?]*)[ -/]*([@-~])|\x1b[\]PX^_][^\x07\x1b]*(?:\x07|\x1b\\)?|\x1b[ -/]*[0-~]?|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;
const anyControl = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/;
/* eslint-enable no-control-regex */

/** The text with no escape sequence or control character. */
export function plain(text: string): string {
  return anyControl.test(text) ? text.replace(escapes, "") : text;
}

export function parseAnsi(text: string): Run[] {
  const runs: Run[] = [];
  let style: Style = {};
  let at = 0;
  for (const match of text.matchAll(escapes)) {
    if (match.index > at) runs.push({ text: text.slice(at, match.index), style });
    at = match.index + match[0].length;
    if (match[2] === "m") style = restyle(style, (match[1] ?? "").split(/[;:]+/).map(Number));
  }
  if (at < text.length) runs.push({ text: text.slice(at), style });
  return runs;
}

const switches: Record<number, Style> = {
  1: { bold: true },
  2: { dim: true },
  3: { italic: true },
  4: { underline: true },
  7: { inverse: true },
  22: { bold: false, dim: false },
  23: { italic: false },
  24: { underline: false },
  27: { inverse: false },
  39: { fg: undefined },
  49: { bg: undefined },
};

function restyle(from: Style, codes: number[]): Style {
  let style = { ...from };
  for (let code = codes.shift(); code !== undefined; code = codes.shift()) {
    if (code === 0) style = {};
    else if (code === 38) style.fg = extendedColour(codes);
    else if (code === 48) style.bg = extendedColour(codes);
    else if (code >= 30 && code <= 37) style.fg = indexedColour(code - 30);
    else if (code >= 90 && code <= 97) style.fg = indexedColour(code - 82);
    else if (code >= 40 && code <= 47) style.bg = indexedColour(code - 40);
    else if (code >= 100 && code <= 107) style.bg = indexedColour(code - 92);
    else style = { ...style, ...switches[code] };
  }
  return style;
}

/** Consumes the arguments of code 38 or 48. */
function extendedColour(codes: number[]): string | undefined {
  switch (codes.shift()) {
    case 5:
      return indexedColour(codes.shift() ?? 0);
    case 2:
      return rgb(codes.splice(0, 3));
    default:
      return undefined;
  }
}

function indexedColour(index: number): string {
  // The themes define the eight basic colours; the bright ones would not be readable on white.
  if (index < 16) return `var(--ansi-${index % 8})`;
  if (index >= 232) return rgb(Array<number>(3).fill(8 + (index - 232) * 10));
  const cube = index - 16;
  return rgb([Math.floor(cube / 36), Math.floor(cube / 6) % 6, cube % 6].map((step) => step && 55 + step * 40));
}

function rgb(parts: number[]): string {
  return `rgb(${[0, 1, 2].map((i) => Math.min(255, parts[i] || 0)).join(" ")})`;
}
