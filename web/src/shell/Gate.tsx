import { KeyRound, LoaderCircle, Unplug } from "lucide-preact";
import { useState } from "preact/hooks";
import { connection } from "../daemon/state";
import { Empty } from "../ui/controls";

export type SignIn = (token: string) => Promise<void>;

/** What the page shows while it has nothing from the daemon. */
export function Gate({ signIn }: { signIn: SignIn }) {
  return (
    <main class="gate">
      <h1 class="hidden">joust</h1>
      {connection.value === "locked" && <TokenForm signIn={signIn} />}
      {connection.value === "connecting" && <Empty icon={LoaderCircle} title="Connecting to joust" />}
      {connection.value === "lost" && (
        <Empty icon={Unplug} title="joust is not answering">
          <p>
            Start it with <code>joust up</code>. This page connects by itself.
          </p>
        </Empty>
      )}
    </main>
  );
}

function TokenForm({ signIn }: { signIn: SignIn }) {
  const [token, setToken] = useState("");
  const [refused, setRefused] = useState(false);
  const submit = (event: Event) => {
    event.preventDefault();
    void signIn(token).then(() => setRefused(connection.value === "locked"));
  };
  return (
    <Empty icon={KeyRound} title="This joust asks for its token">
      <p>
        The user who runs it has it in <code>~/.tilt-dev/token</code>.
      </p>
      <form onSubmit={submit}>
        <input
          type="password"
          aria-label="Token"
          autocomplete="off"
          value={token}
          onInput={(event) => setToken(event.currentTarget.value)}
        />
        <button type="submit" class="primary">
          Sign in
        </button>
      </form>
      {refused && (
        <p class="note bad" role="alert">
          That is not the token.
        </p>
      )}
    </Empty>
  );
}
