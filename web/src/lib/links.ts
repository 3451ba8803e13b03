/** Decides what may become a link. */

const browsersOwn = ["javascript:", "vbscript:", "data:", "blob:", "file:", "filesystem:", "about:"];

/** The address to link to, or undefined if following it could run code. */
export function safeHref(address: string): string | undefined {
  const hostAndPort = /^[\w.-]+:\d+(?:[/?#]|$)/.test(address) && !/^(?:javascript|vbscript|data):/i.test(address);
  const full = hostAndPort || !address.includes(":") ? `http://${address}` : address;
  try {
    const url = new URL(full);
    // Others, such as vscode://, are handed to a program after the browser has asked the user.
    return url.host && !browsersOwn.includes(url.protocol) ? url.href : undefined;
  } catch {
    return undefined;
  }
}

/** An address as short as it can be shown. */
export function shortAddress(address: string): string {
  return address.replace(/^https?:\/\//, "").replace(/\/$/, "");
}

export interface Range {
  start: number;
  end: number;
}

/** Where the web addresses in a text are. */
export function findLinks(text: string): Range[] {
  return Array.from(text.matchAll(/https?:\/\/[^\s"'<>`\\]*[^\s"'<>`\\.,;:!?)\]}]/g), (match) => ({
    start: match.index,
    end: match.index + match[0].length,
  }));
}
