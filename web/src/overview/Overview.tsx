import { ArrowDown, ArrowUp, ChevronDown, ChevronRight, ChevronsDownUp, ChevronsUpDown, FileCode2, SearchX } from "lucide-preact";
import { useCallback, useState } from "preact/hooks";
import { setEnabled, trigger } from "../daemon/actions";
import { healthNames, healthOrder } from "../daemon/describe";
import { foldedGroups, stars } from "../daemon/marks";
import { canAct, countHealth, healthCounts, resources, resourcesByName } from "../daemon/state";
import { count } from "../lib/format";
import { useGrowing, useKeys } from "../lib/hooks";
import { params, setParams } from "../lib/router";
import { Empty, IconButton, SearchBox } from "../ui/controls";
import { HealthIcon } from "../ui/Status";
import type { Resource } from "../wire.gen";
import { firstRows, grouped, matches, rowCount, sorted, type Group } from "./arrange";
import { FailureCard } from "./Failure";
import { Row } from "./Row";

type Select = (names: string[], on: boolean) => void;

const firstFailures = 3;

export function Overview() {
  const [text, health, column] = ["q", "health", "sort"].map((key) => params.value.get(key) ?? "") as [string, string, string];
  const shown = sorted(resources.value, column).filter((r) => (!health || r.health === health) && matches(r, text));
  const groups = grouped(shown, stars.items.value);
  const folded = foldedGroups.items.value;
  const rows = useGrowing(rowCount(groups));

  const [selection, setSelection] = useState<ReadonlySet<string>>(new Set());
  const select = useCallback<Select>((names, on) => {
    setSelection((old) => new Set(on ? [...old, ...names] : [...old].filter((name) => !names.includes(name))));
  }, []);
  // What a filter hides is never acted on.
  const selected = shown.filter(({ name }) => selection.has(name));
  useRowKeys((name) => select([name], !selection.has(name)));

  return (
    <div class="page overview">
      <h1 class="hidden">Overview</h1>
      <Failures failing={shown.filter((resource) => resource.health === "error")} />
      <div class="bar">
        <SearchBox label="Filter resources" value={text} onInput={(q) => setParams({ q })} />
        {selected.length > 0 ? (
          <BulkActions selected={selected} done={() => setSelection(new Set())} />
        ) : (
          <HealthFilter chosen={health} />
        )}
        {folded.length > 0 ? (
          <IconButton icon={ChevronsUpDown} label="Unfold all groups" onClick={() => foldedGroups.set([])} />
        ) : (
          <IconButton
            icon={ChevronsDownUp}
            label="Fold all groups"
            onClick={() => foldedGroups.set(groups.map(({ key }) => key))}
          />
        )}
      </div>
      {shown.length > 0 && (
        <table class="resources" aria-label="Resources">
          <thead>
            <tr>
              <td class="pick">
                <SelectAll label="Select all" resources={shown} selection={selection} select={select} />
              </td>
              <Heading area="name" title="Resource" by="name" column={column} />
              <Heading area="update" title="Update" by="status" column={column} />
              <th class="runtime">Runtime</th>
              <th class="extras">Links and buttons</th>
              <Heading area="when" title="Updated" by="updated" column={column} />
              <th class="actions">Trigger</th>
            </tr>
          </thead>
          {firstRows(groups, rows, folded).map(({ group, shown: members }) => (
            <tbody key={group.key} aria-label={group.title}>
              <GroupHeading group={group} open={!folded.includes(group.key)} selection={selection} select={select} />
              {members.map((r) => (
                <Row
                  key={r.name}
                  resource={r}
                  selected={selection.has(r.name)}
                  starred={stars.items.value.includes(r.name)}
                  select={select}
                />
              ))}
            </tbody>
          ))}
        </table>
      )}
      <Absence filteredOut={shown.length === 0 && resources.value.length > 0} />
    </div>
  );
}

/** j and k move the focus from row to row, and other keys act on the row that has it. */
function useRowKeys(toggleSelected: (name: string) => void) {
  const focusedRow = () => document.activeElement?.closest<HTMLElement>(".row") ?? undefined;
  const move = (step: number) => {
    const rows = Array.from(document.querySelectorAll<HTMLElement>(".row"));
    const row = focusedRow();
    rows[row ? rows.indexOf(row) + step : 0]?.querySelector("a")?.focus();
  };
  const onRow = (act: (resource: Resource) => unknown) => () => {
    const resource = resourcesByName.value.get(focusedRow()?.dataset.name ?? "");
    if (resource) act(resource);
  };
  useKeys({
    j: () => move(1),
    k: () => move(-1),
    x: onRow(({ name }) => toggleSelected(name)),
    s: onRow(({ name }) => stars.toggle(name)),
    r: canAct.value ? onRow(trigger) : undefined,
  });
}

function Failures({ failing }: { failing: Resource[] }) {
  const [all, setAll] = useState(false);
  const more = failing.length - firstFailures;
  return (
    <>
      {(all ? failing : failing.slice(0, firstFailures)).map(
        (r) => r.status.failure && <FailureCard key={r.name} resource={r} failure={r.status.failure} />,
      )}
      {more > 0 && (
        <button type="button" class="quiet more" onClick={() => setAll(!all)}>
          {all ? "Show fewer failures" : `Show ${count(more, "more failure")}`}
        </button>
      )}
    </>
  );
}

function HealthFilter({ chosen }: { chosen: string }) {
  const counts = healthCounts.value;
  return (
    <div class="segments" role="group" aria-label="Filter by health">
      <button type="button" aria-pressed={!chosen} onClick={() => setParams({ health: "" })}>
        All <b>{resources.value.length}</b>
      </button>
      {healthOrder
        .filter((health) => counts[health] > 0 || health === chosen)
        .map((health) => (
          <button key={health} type="button" aria-pressed={health === chosen} onClick={() => setParams({ health })}>
            <HealthIcon health={health} /> {healthNames[health]} <b>{counts[health]}</b>
          </button>
        ))}
    </div>
  );
}

function BulkActions({ selected, done }: { selected: Resource[]; done: () => void }) {
  const action = (verb: string, run: () => Promise<boolean>) => (
    <button type="button" disabled={!canAct.value} onClick={() => void run()}>
      {verb}
    </button>
  );
  return (
    <div class="bulk" role="group" aria-label="Selected resources">
      <b>{selected.length} selected</b>
      {action("Trigger", () => trigger(...selected))}
      {action("Enable", () => setEnabled(true, ...selected))}
      {action("Disable", () => setEnabled(false, ...selected))}
      <button type="button" onClick={() => stars.set([...new Set([...stars.items.value, ...selected.map(({ name }) => name)])])}>
        Star
      </button>
      <button type="button" class="quiet" onClick={done}>
        Deselect
      </button>
    </div>
  );
}

/** A click sorts by the column, a second backward, and a third restores the usual order. */
function Heading({ area, title, by, column }: { area: string; title: string; by: string; column: string }) {
  const direction = column === by ? "ascending" : column === `-${by}` ? "descending" : undefined;
  const next = direction === "ascending" ? `-${by}` : direction ? "" : by;
  return (
    <th class={area} aria-sort={direction}>
      <button type="button" onClick={() => setParams({ sort: next })}>
        {title}
        {direction && (direction === "ascending" ? <ArrowUp /> : <ArrowDown />)}
      </button>
    </th>
  );
}

interface SelectionProps {
  selection: ReadonlySet<string>;
  select: Select;
}

function SelectAll({ label, resources: members, selection, select }: SelectionProps & { label: string; resources: Resource[] }) {
  const names = members.map(({ name }) => name);
  const all = names.every((name) => selection.has(name));
  return (
    <input
      type="checkbox"
      aria-label={label}
      checked={all}
      indeterminate={!all && names.some((name) => selection.has(name))}
      onChange={() => select(names, !all)}
    />
  );
}

function GroupHeading({ group, open, ...selecting }: SelectionProps & { group: Group; open: boolean }) {
  const counts = countHealth(group.resources);
  return (
    <tr class="group">
      <td class="pick">
        <SelectAll label={`Select the group ${group.title}`} resources={group.resources} {...selecting} />
      </td>
      <th scope="rowgroup" colSpan={6}>
        <button type="button" aria-expanded={open} onClick={() => foldedGroups.toggle(group.key)}>
          {open ? <ChevronDown /> : <ChevronRight />}
          {group.title}
        </button>
        <span class="muted">
          {counts.ok} of {group.resources.length} ready
        </span>
        {counts.error > 0 && <span class="chip bad">{counts.error} failing</span>}
      </th>
    </tr>
  );
}

function Absence({ filteredOut }: { filteredOut: boolean }) {
  if (filteredOut) {
    return (
      <Empty icon={SearchX} title="No resource matches">
        <button type="button" onClick={() => setParams({ q: "", health: "" })}>
          Remove the filters
        </button>
      </Empty>
    );
  }
  const loading = resources.value.every(
    ({ type, health }) => type === "tiltfile" && (health === "updating" || health === "pending"),
  );
  return loading ? (
    <Empty icon={FileCode2} title="Reading the Tiltfile">
      <p>Its resources appear here when it has run.</p>
    </Empty>
  ) : null;
}
