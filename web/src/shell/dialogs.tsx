import { useState } from "preact/hooks";
import { saveSnapshot, setArgs } from "../daemon/actions";
import { outline } from "../daemon/state";
import { letterKeys } from "../lib/prefs";
import { joinWords, splitWords } from "../lib/words";
import { Dialog, FormDialog } from "../ui/Dialog";

export function ArgsDialog() {
  const [line, setLine] = useState(joinWords(outline.value?.project.args ?? []));
  const words = splitWords(line);
  return (
    <FormDialog title="Tiltfile arguments" verb="Save and reload" disabled={!words} submit={() => setArgs(words ?? [])}>
      <label class="field">
        <span>Arguments, quoted as in a shell</span>
        <input
          type="text"
          class="mono"
          spellcheck={false}
          placeholder="api --env=staging"
          value={line}
          aria-invalid={!words}
          onInput={(event) => setLine(event.currentTarget.value)}
        />
      </label>
      <p class="words" aria-live="polite">
        {words ? (
          words.map((word, i) => <code key={i}>{word || "(empty)"}</code>)
        ) : (
          <span class="note bad">A quote is not closed.</span>
        )}
      </p>
    </FormDialog>
  );
}

export function SnapshotDialog() {
  const [format, setFormat] = useState<"html" | "json">("html");
  return (
    <FormDialog title="Save a snapshot" verb="Save" submit={() => saveSnapshot(format)}>
      <p class="muted">
        It holds the resources and logs as they are now. The values of Kubernetes Secrets are scrubbed; read it for other secrets
        before you share it.
      </p>
      <label class="field">
        <span>Format</span>
        <select value={format} onChange={(event) => setFormat(event.currentTarget.value === "json" ? "json" : "html")}>
          <option value="html">A web page that opens offline</option>
          <option value="json">JSON, for joust snapshot view</option>
        </select>
      </label>
    </FormDialog>
  );
}

const keys: Record<string, [string, string][]> = {
  Everywhere: [
    ["Ctrl+K", "Command palette"],
    ["1 … 5", "Go to a page"],
    ["/", "Search or filter"],
    ["?", "This help"],
  ],
  Resources: [
    ["j k", "Next, previous"],
    ["r", "Trigger"],
    ["s", "Star"],
    ["x", "Select"],
    ["d", "Show or hide the details"],
  ],
  Logs: [
    ["f", "Follow or pause"],
    ["n N", "Next, previous match"],
    ["e E", "Previous, next error"],
    ["b B", "Previous, next build"],
    ["Ctrl+Backspace", "Clear"],
  ],
};

export function HelpDialog() {
  const project = outline.value?.project;
  return (
    <Dialog title="Keyboard shortcuts">
      {Object.entries(keys).map(([title, rows]) => (
        <section key={title}>
          <h3 class="caption">{title}</h3>
          {rows.map(([names, action]) => (
            <p key={names} class="fact">
              {action}
              <span>{names.split(" ").map((name) => (name === "…" ? " … " : <kbd key={name}>{name}</kbd>))}</span>
            </p>
          ))}
        </section>
      ))}
      <label class="check">
        <input type="checkbox" checked={letterKeys.value} onChange={() => (letterKeys.value = !letterKeys.value)} />
        Use the shortcuts that are a single key
      </label>
      <p class="muted">
        joust {project?.version}, running <code>{project?.tiltfile}</code>
      </p>
    </Dialog>
  );
}
