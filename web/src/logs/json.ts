/** Colours and indents a line of JSON. It works on the text, since parsing would round long numbers. */

const tokens = /"(?:\\.|[^"\\])*"\s*:?|[{[]\s*[}\]]|[{}[\],]|[^\s"{}[\],]+|\s+/g;
const paint = (code: number, text: string) => `\x1b[${code}m${text}\x1b[0m`;
const [bold, dim, cyan] = [1, 2, 36];

/** Splits off the "[container] " that may stand before a JSON object. It returns undefined for other lines. */
export function findJSON(text: string): { prefix: string; json: string } | undefined {
  const prefix = text.endsWith("}") ? /^(?:\[[^\]]*\] )?(?=\{)/.exec(text)?.[0] : undefined;
  if (prefix === undefined) return undefined;
  const json = text.slice(prefix.length);
  try {
    JSON.parse(json);
    return { prefix, json };
  } catch {
    return undefined;
  }
}

/** Returns valid JSON with terminal colours, on one line as it was or indented. */
export function paintJSON(json: string, indent: boolean): string {
  let [text, depth, key] = ["", 0, ""];
  const newline = () => (indent ? "\n" + "  ".repeat(Math.min(depth, 20)) : "");
  for (const [token] of json.matchAll(tokens)) {
    if (token.trim() === "") {
      text += indent ? "" : token;
    } else if (token === "{" || token === "[" || token === ",") {
      if (token !== ",") depth++;
      text += paint(dim, token) + newline();
    } else if (token === "}" || token === "]") {
      depth--;
      text += newline() + paint(dim, token);
    } else if (token.endsWith(":")) {
      key = token;
      text += paint(dim, token) + (indent ? " " : "");
    } else if (/^"(msg|message)"/.test(key) && depth === 1) {
      text += paint(bold, token);
    } else {
      text += token.startsWith('"') ? token : paint(cyan, token);
    }
  }
  return text;
}
