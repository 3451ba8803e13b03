import { Braces, Copy } from "lucide-preact";
import { useEffect, useMemo, useState } from "preact/hooks";
import { getJSON } from "../daemon/http";
import { objectChanges, showsObjects } from "../daemon/state";
import { coalesced } from "../lib/coalesced";
import { copy, messageOf } from "../lib/effects";
import { useGrowing } from "../lib/hooks";
import { params, setParams, withParams } from "../lib/router";
import { Empty, IconButton, SearchBox } from "../ui/controls";
import { Link } from "../ui/Link";
import type { ObjectList } from "../wire.gen";

/** The websocket says only that something has changed. However often it does, this many milliseconds pass between requests. */
const refreshGap = 200;
const colouredLines = 1000;

interface Answer<T> {
  path?: string;
  value?: T;
  error?: string;
}

function useAnswer<T>(path: string): Answer<T> {
  const [answer, setAnswer] = useState<Answer<T>>({});
  useEffect(() => {
    let wanted = true;
    const refresh = coalesced(refreshGap, async () => {
      const next = await getJSON<T>(path).then(
        (value) => ({ path, value }),
        (error: unknown) => ({ path, error: messageOf(error) }),
      );
      if (wanted) setAnswer(next);
    });
    const unsubscribe = objectChanges.subscribe(refresh);
    return () => {
      wanted = false;
      unsubscribe();
    };
  }, [path]);
  return answer.path === path ? answer : {};
}

export function Objects() {
  useEffect(() => {
    showsObjects.value = true;
    return () => (showsObjects.value = false);
  }, []);
  const q = params.value.get("q") ?? "";
  const fits = (text: string) => text.toLowerCase().includes(q.toLowerCase());
  const lists = (useAnswer<ObjectList[]>("objects").value ?? [])
    .map(({ kind, names }) => ({ kind, names: fits(kind) ? names : names.filter(fits) }))
    .filter(({ names }) => names.length > 0);
  const kind = params.value.get("kind") ?? (lists.find((list) => list.kind === "Resource") ?? lists[0])?.kind;
  const names = lists.find((list) => list.kind === kind)?.names ?? [];
  const name = params.value.get("name") ?? names[0];
  const drawn = useGrowing(names.length);
  return (
    <div class="objects">
      <nav class="sidebar" aria-label="Kinds">
        <SearchBox label="Filter objects" value={q} onInput={(value) => setParams({ q: value, kind: "", name: "" })} />
        {lists.map((list) => (
          <Link key={list.kind} to={withParams("/objects", { q, kind: list.kind })} aria-current={list.kind === kind && "page"}>
            <span class="clip">{list.kind}</span>
            <span class="tally">{list.names.length}</span>
          </Link>
        ))}
      </nav>
      <nav class="sidebar" aria-label="Objects">
        {names.slice(0, drawn).map((other) => (
          <Link
            key={other}
            to={withParams("/objects", { q, kind, name: other })}
            title={other}
            aria-current={other === name && "page"}
          >
            <span class="clip">{other}</span>
          </Link>
        ))}
      </nav>
      {kind && name ? <Manifest kind={kind} name={name} /> : q && <Empty icon={Braces} title="No object matches" />}
    </div>
  );
}

function colourKeys(yaml: string) {
  const lines = yaml.split("\n");
  const coloured = lines.slice(0, colouredLines).map((line) => {
    const [, indent = "", key = "", rest = line] = /^([ -]*)([\w./-]+)(:(?: .*)?)$/.exec(line) ?? [];
    return [indent, <span class="key">{key}</span>, `${rest}\n`];
  });
  return [coloured, lines.slice(colouredLines).join("\n")];
}

function Manifest({ kind, name }: { kind: string; name: string }) {
  const { value: yaml = "", error } = useAnswer<string>(withParams("object", { kind, name }));
  const text = useMemo(() => colourKeys(yaml), [yaml]);
  return (
    <section class="manifest" aria-label="YAML">
      <header class="bar">
        <h1 class="clip">
          <span class="muted">{kind}</span> {name}
        </h1>
        <IconButton icon={Copy} label="Copy the YAML" onClick={() => copy(yaml, "the YAML")} />
      </header>
      {error ? <Empty icon={Braces} title={error} /> : <pre tabIndex={0}>{text}</pre>}
    </section>
  );
}
