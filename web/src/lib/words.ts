/** A list of arguments as one line, quoted as in a shell. Nothing is expanded. */

export function joinWords(words: readonly string[]): string {
  return words.map((word) => (/^[^\s'"\\]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`)).join(" ");
}

/** Returns undefined if a quote is left open. */
export function splitWords(line: string): string[] | undefined {
  const words: string[] = [];
  let word: string | undefined;
  for (const [token, single, double, escaped] of line.matchAll(/'([^']*)'|"((?:\\.|[^"\\])*)"|\\(.)|./gs)) {
    if (token === "'" || token === '"') return undefined;
    if (/^\s$/.test(token)) {
      if (word !== undefined) words.push(word);
      word = undefined;
    } else {
      word = (word ?? "") + (single ?? double?.replace(/\\(["\\])/g, "$1") ?? escaped ?? token);
    }
  }
  return word === undefined ? words : [...words, word];
}
