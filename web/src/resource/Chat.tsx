import { Eraser, SendHorizontal, Square } from "lucide-preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { request } from "../daemon/http";
import { canAct } from "../daemon/state";
import { IconButton } from "../ui/controls";
import { causeOf, ReplyReader, type Reply } from "./reply";

const mostTokens = 1024;

interface Turn {
  prompt: string;
  reply: Reply;
  error?: string;
}

async function ask(model: string, earlier: Turn[], prompt: string, signal: AbortSignal, show: (reply: Reply) => void) {
  const messages = earlier
    .filter((turn) => turn.reply.text)
    .flatMap((turn) => [
      { role: "user", content: turn.prompt },
      { role: "assistant", content: turn.reply.text },
    ])
    .concat({ role: "user", content: prompt });
  const body = { model, messages, max_tokens: mostTokens, stream: true, stream_options: { include_usage: true } };
  const began = performance.now();
  const stream = (await request("chat", body, { signal })).body?.pipeThrough(new TextDecoderStream()).getReader();
  const reader = new ReplyReader();
  for (let piece = await stream?.read(); piece && !piece.done; piece = await stream?.read()) {
    reader.add(piece.value, performance.now() - began);
    show(reader.reply);
  }
}

/** A conversation with a resource's model. It lives only in this page. */
export function Chat({ model }: { model: string }) {
  const [turns, setTurns] = useState<Turn[]>([]);
  const [draft, setDraft] = useState("");
  const [running, setRunning] = useState<AbortController>();
  const list = useRef<HTMLDivElement>(null);
  const following = useRef(true);
  useEffect(() => () => running?.abort(), [running]);
  useLayoutEffect(() => {
    if (following.current) list.current?.scrollTo(0, list.current.scrollHeight);
  }, [turns]);

  async function send() {
    if (running || !draft.trim() || !canAct.value) return;
    const stop = new AbortController();
    let turn: Turn = { prompt: draft, reply: { text: "", tokens: 0 } };
    const show = (change: Partial<Turn>) => setTurns([...turns, (turn = { ...turn, ...change })]);
    following.current = true;
    show({});
    setDraft("");
    setRunning(stop);
    try {
      await ask(model, turns, turn.prompt, stop.signal, (reply) => show({ reply }));
    } catch (error) {
      if (!stop.signal.aborted) show({ error: causeOf(error instanceof Error ? error.message : String(error)) });
    }
    setRunning(undefined);
  }

  return (
    <section class="chat" aria-label="Chat">
      <div
        class="turns"
        ref={list}
        tabIndex={0}
        aria-busy={Boolean(running)}
        onScroll={({ currentTarget: at }) => (following.current = at.scrollHeight - at.scrollTop - at.clientHeight < 40)}
      >
        {turns.length === 0 && <p class="muted">Ask the model something. The conversation stays in this page.</p>}
        {turns.map(({ prompt, reply, error }, i) => (
          <div key={i} class="turn">
            <p class="prompt">{prompt}</p>
            {reply.text && <p class="answer">{reply.text}</p>}
            {error && (
              <p class="note bad" role="alert">
                {error}
              </p>
            )}
            <p class="timing muted">{timing(reply) ?? (running && i === turns.length - 1 && "Waiting for the first token")}</p>
          </div>
        ))}
      </div>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          void send();
        }}
      >
        <textarea
          rows={1}
          aria-label="Message"
          placeholder="Message the model"
          value={draft}
          onInput={(event) => setDraft(event.currentTarget.value)}
          onKeyDown={(event) => {
            if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
            event.preventDefault();
            void send();
          }}
        />
        {turns.length > 0 && !running && <IconButton icon={Eraser} label="Start a new chat" onClick={() => setTurns([])} />}
        {running ? (
          <button key="stop" type="button" onClick={() => running.abort()}>
            <Square /> Stop
          </button>
        ) : (
          <button key="send" type="submit" class="primary" disabled={!canAct.value || !draft.trim()}>
            <SendHorizontal /> Send
          </button>
        )}
      </form>
    </section>
  );
}

function timing({ firstToken, tokens, tokensPerSecond }: Reply): string | undefined {
  if (firstToken === undefined) return undefined;
  const rate = tokensPerSecond === undefined ? "" : ` · ${tokensPerSecond.toFixed(1)} tokens a second`;
  return `First token in ${Math.round(firstToken)} ms${rate} · ${tokens} ${tokens === 1 ? "token" : "tokens"}`;
}
