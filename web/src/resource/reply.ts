/** Reads a streamed chat completion, and times it. */

export interface Reply {
  text: string;
  /** Milliseconds from the request to the first token. */
  firstToken?: number;
  tokens: number;
  tokensPerSecond?: number;
}

interface Event {
  choices?: { delta?: { content?: string | null; reasoning_content?: string | null; reasoning?: string | null } }[];
  usage?: { completion_tokens?: number } | null;
  error?: { message?: string };
}

/** Takes the text of an event stream in pieces of any size, each with the time since the request. */
export class ReplyReader {
  reply: Reply = { text: "", tokens: 0 };
  private unfinished = "";
  private lastToken = 0;

  add(piece: string, elapsed: number): void {
    const lines = (this.unfinished + piece).split("\n");
    this.unfinished = lines.pop() ?? "";
    for (const line of lines) {
      const data = /^data:\s*(\{.*)/.exec(line)?.[1];
      if (data) this.take(JSON.parse(data) as Event, elapsed);
    }
  }

  private take({ choices, usage, error }: Event, elapsed: number): void {
    if (error) throw new Error(error.message ?? "The model failed.");
    const reply = { ...this.reply };
    const delta = choices?.[0]?.delta;
    if (delta && [delta.content, delta.reasoning_content, delta.reasoning].some(Boolean)) {
      reply.text += delta.content ?? "";
      reply.firstToken ??= elapsed;
      reply.tokens++;
      this.lastToken = elapsed;
    }
    // An event may hold several tokens, so the server's own count is better.
    reply.tokens = usage?.completion_tokens ?? reply.tokens;
    const span = this.lastToken - (reply.firstToken ?? this.lastToken);
    if (span > 0) reply.tokensPerSecond = ((reply.tokens - 1) * 1000) / span;
    this.reply = reply;
  }
}

/** The message in one of OpenAI's errors, or else the text as it is. */
export function causeOf(text: string): string {
  try {
    return (JSON.parse(text) as Event).error?.message ?? text;
  } catch {
    return text;
  }
}
