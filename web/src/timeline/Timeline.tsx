import { History } from "lucide-preact";
import { useState } from "preact/hooks";
import { resources } from "../daemon/state";
import { timeOf } from "../lib/format";
import { useGrowing } from "../lib/hooks";
import { params, setParams } from "../lib/router";
import { matches } from "../overview/arrange";
import { Empty, SearchBox } from "../ui/controls";
import { now } from "../ui/Time";
import type { Update } from "../wire.gen";
import { lengthOf, phasesOf, updatesOf } from "./phases";
import { UpdateCard } from "./UpdateCard";

const pageSize = 100;
const legend = { wait: "Waiting its turn", step: "Building and deploying", start: "Until ready", failed: "Failed" };

/** The milliseconds that an update's bar needs. For one under way they double, so that the other bars seldom move. */
function roomFor(update: Update): number {
  if (update.finishedAt) return lengthOf(phasesOf(update, Date.now));
  return 2 ** Math.ceil(Math.log2(Math.max(1, lengthOf(phasesOf(update, now)))));
}

export function Timeline() {
  const text = params.value.get("q") ?? "";
  const [most, setMost] = useState(pageSize);
  const all = resources.value
    .filter((resource) => matches(resource, text))
    .flatMap((resource) =>
      updatesOf(resource).map((update) => ({ name: resource.name, update, started: timeOf(update.startedAt) ?? 0 })),
    )
    .sort((a, b) => b.started - a.started);
  const page = all.slice(0, most);
  const scale = Math.max(1, ...page.map(({ update }) => roomFor(update)));
  const drawn = useGrowing(page.length);
  return (
    <div class="page timeline">
      <div class="bar">
        <h1>From save to ready</h1>
        <SearchBox label="Filter resources" value={text} onInput={(q) => setParams({ q })} />
        <ul class="legend">
          {Object.entries(legend).map(([kind, label]) => (
            <li key={kind}>
              <span class={`swatch ${kind}`} /> {label}
            </li>
          ))}
        </ul>
      </div>
      {all.length === 0 ? (
        <Empty icon={History} title="No updates to show">
          <p>Each update appears here with its cause and the time that each step took.</p>
        </Empty>
      ) : (
        <ul class="card" aria-label="Updates">
          {page.slice(0, drawn).map(({ name, update }) => (
            <li key={`${name} ${update.spanID}`}>
              <UpdateCard resource={name} update={update} scale={scale} />
            </li>
          ))}
        </ul>
      )}
      {all.length > most && (
        <button type="button" class="quiet more" onClick={() => setMost(most + pageSize)}>
          Show earlier updates
        </button>
      )}
    </div>
  );
}
