/** Requests to the daemon. The page holds its token in memory, and never in a cookie. */

const lastingTokenKey = "joust.token";
let runToken = "";

export class Refusal extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

interface Options {
  token?: string;
  signal?: AbortSignal;
}

/** Gets path, or posts body to it as JSON. */
export async function request(path: string, body?: object, { token = runToken, signal }: Options = {}): Promise<Response> {
  const reply = await fetch(`/joust/${path}`, {
    method: body ? "POST" : "GET",
    body: body && JSON.stringify(body),
    signal,
    headers: { "X-Tilt-Token": token },
  });
  if (!reply.ok) throw new Refusal(reply.status, (await reply.text()).trim());
  return reply;
}

export async function getJSON<T>(path: string): Promise<T> {
  return (await request(path)).json() as Promise<T>;
}

/** Fetches the token of this run of the daemon, which its own user gets for the asking. */
export async function renewToken(): Promise<string> {
  runToken = await (await request("token", undefined, { token: sessionStorage.getItem(lastingTokenKey) ?? "" })).text();
  return runToken;
}

/** Keeps a token that the user gave for as long as the tab lives. */
export function rememberToken(token: string): void {
  sessionStorage.setItem(lastingTokenKey, encodeURIComponent(token.trim()));
}
