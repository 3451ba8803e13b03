/** The bars above and below a log. */
import {
  ALargeSmall,
  ChevronDown,
  ChevronUp,
  Clock3,
  Copy,
  Download,
  Eraser,
  ListFilter,
  Pause,
  Play,
  Regex,
  WrapText,
  X,
} from "lucide-preact";
import { notify } from "../lib/effects";
import { capitalised, count } from "../lib/format";
import { useKeys } from "../lib/hooks";
import { largeText, showTimes, wrapLines } from "../lib/prefs";
import { setParams } from "../lib/router";
import { IconButton, SearchBox } from "../ui/controls";
import type { Pod } from "../wire.gen";
import { plain } from "./ansi";
import type { Line } from "./buffer";
import { isRegExp, type Filters } from "./filters";
import type { Tail } from "./tail";

type Jump = (step: 1 | -1) => void;

function jumper(tail: Tail, noun: string, test: (line: Line, index: number) => boolean): Jump {
  return (step) => {
    if (!tail.jump(step, test)) notify(`This log has no ${noun}`);
  };
}

function Steppers({ noun, jump }: { noun: string; jump: Jump }) {
  return (
    <>
      <IconButton icon={ChevronUp} label={`Previous ${noun}`} onClick={() => jump(-1)} />
      <IconButton icon={ChevronDown} label={`Next ${noun}`} onClick={() => jump(1)} />
    </>
  );
}

/** A filter that is one parameter of the address. */
function Choice({ param, value = "", options }: { param: string; value?: string; options: [string, string][] }) {
  const all = options.some(([option]) => option === value) ? options : [...options, [value, value]];
  return (
    <select
      aria-label={capitalised(param)}
      class={value && "set"}
      value={value}
      onChange={(event) => setParams({ [param]: event.currentTarget.value })}
    >
      {all.map(([option, label]) => (
        <option key={option} value={option}>
          {label}
        </option>
      ))}
    </select>
  );
}

const levels = Object.entries({ "": "All levels", warn: "Warnings and errors", error: "Errors", debug: "With debug" });
const sources = Object.entries({ "": "All sources", build: "Build", runtime: "Runtime" });
const named = (all: string, names: string[]): [string, string][] => [
  ["", all],
  ...names.map((name): [string, string] => [name, name]),
];

export function FilterBar({
  tail,
  filters,
  matcher,
  pods,
}: {
  tail: Tail;
  filters: Filters;
  matcher: RegExp | undefined;
  pods: Pod[];
}) {
  const { term, context, pod, container } = filters;
  const toMatch = jumper(tail, "match", (line) => matcher !== undefined && plain(line.text).search(matcher) >= 0);
  useKeys({ n: () => toMatch(1), N: () => toMatch(-1) });
  const podNames = pods.map(({ name }) => name);
  const containers = [
    ...new Set(pods.flatMap((p) => [...(p.initContainers ?? []), ...(p.containers ?? [])]).map(({ name }) => name)),
  ];
  const regExp = isRegExp(term);
  return (
    <div class="bar">
      <SearchBox
        label="Search the log"
        value={term}
        onInput={(value) => setParams({ term: value })}
        onEnter={(backward) => toMatch(backward ? -1 : 1)}
      >
        {term && <Steppers noun="match" jump={toMatch} />}
        <IconButton
          icon={Regex}
          label="Regular expression"
          pressed={regExp}
          onClick={() => setParams({ term: regExp ? term.slice(1, -1) : `/${term}/` })}
        />
        <IconButton
          icon={ListFilter}
          label="Only matching lines"
          pressed={!context}
          onClick={() => setParams({ context: context ? "" : "1" })}
        />
      </SearchBox>
      <Choice param="level" value={filters.level} options={levels} />
      <Choice param="source" value={filters.source} options={sources} />
      {(pod || pods.length > 1) && <Choice param="pod" value={pod} options={named("All pods", podNames)} />}
      {(container || containers.length > 1) && (
        <Choice param="container" value={container} options={named("All containers", containers)} />
      )}
      {filters.span && (
        <button type="button" class="set" title="Show the whole log" onClick={() => setParams({ span: "" })}>
          One run only <X />
        </button>
      )}
    </div>
  );
}

interface ToolProps {
  tail: Tail;
  copy: () => unknown;
  download: () => unknown;
  clear: () => void;
  /** Brings back what was cleared, if anything was. */
  restore: (() => void) | undefined;
}

export function ToolBar({ tail, copy, download, clear, restore }: ToolProps) {
  const following = tail.following.value;
  const toBuild = jumper(tail, "build", (line) => tail.buffer.startsBuild(line));
  const toError = jumper(tail, "error", (_, index) => tail.buffer.startsError(index));
  const toggleFollow = () => tail.follow(!tail.following.value);
  useKeys({
    f: toggleFollow,
    b: () => toBuild(-1),
    B: () => toBuild(1),
    e: () => toError(-1),
    E: () => toError(1),
    "mod+Backspace": clear,
  });
  return (
    <div class="bar tools">
      <button type="button" class="quiet follow" onClick={toggleFollow}>
        {following ? <Pause /> : <Play />}
        {following ? "Pause" : "Follow"}
      </button>
      <span class="jump">
        Builds <Steppers noun="build" jump={toBuild} />
      </span>
      <span class="jump">
        Errors <Steppers noun="error" jump={toError} />
      </span>
      <LineCount tail={tail} />
      {restore && (
        <button type="button" class="quiet" onClick={restore}>
          Show cleared lines
        </button>
      )}
      <IconButton icon={Clock3} label="Times" pressed={showTimes.value} onClick={() => (showTimes.value = !showTimes.value)} />
      <IconButton
        icon={WrapText}
        label="Wrap lines"
        pressed={wrapLines.value}
        onClick={() => (wrapLines.value = !wrapLines.value)}
      />
      <IconButton
        icon={ALargeSmall}
        label="Larger text"
        pressed={largeText.value}
        onClick={() => (largeText.value = !largeText.value)}
      />
      <IconButton icon={Copy} label="Copy the log" onClick={copy} />
      <IconButton icon={Download} label="Download the log" onClick={download} />
      <IconButton icon={Eraser} label="Clear the log" onClick={clear} />
    </div>
  );
}

function LineCount({ tail }: { tail: Tail }) {
  return <span class="line-count clip">{tail.version.value > 0 && count(tail.buffer.lines.length, "line")}</span>;
}
