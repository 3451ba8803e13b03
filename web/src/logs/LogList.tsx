import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { classes } from "../lib/format";
import { largeText, showTimes, wrapLines } from "../lib/prefs";
import { LogRow, type Origin } from "./LogRow";
import type { Tail } from "./tail";

/** The height of a line that does not wrap, as in logs.css. Lines that are not drawn count as this high. */
const rowHeight = 20;
const overscan = 30;
const keysThatGoUp = ["ArrowUp", "PageUp", "Home"];

/** A line in view, and how far down the list it was last seen. One that a jump leads to was not seen yet. */
interface Anchor {
  seq: number;
  offset?: number;
}

/** What the list saw last. */
interface View {
  anchor: Anchor;
  scrollTop: number;
  marked: object | undefined;
}

const rowsIn = (list: HTMLElement) => Array.from(list.querySelectorAll<HTMLElement>(".line"));
const isAtEnd = (list: HTMLElement) => list.scrollHeight - list.scrollTop - list.clientHeight < rowHeight / 2;

/**
 * Draws only the lines near the view, between two spacers. Lines differ in height, so after
 * each render the list scrolls by as much as its anchor has moved, and the reader sees no change.
 */
export function LogList({ tail, origin, matcher }: { tail: Tail; origin: Origin; matcher: RegExp | undefined }) {
  const list = useRef<HTMLDivElement>(null);
  const view = useRef<View>({ anchor: { seq: 0 }, scrollTop: 0, marked: tail.marked.value }).current;
  const [, redraw] = useState<object>();
  const { buffer } = tail;
  const { lines } = buffer;
  const [following, marked, unfolded] = [tail.following.value, tail.marked.value, tail.unfolded.value];
  if (marked && marked !== view.marked) view.anchor = { seq: marked.seq };
  view.marked = marked;

  const screenful = Math.ceil(innerHeight / rowHeight);
  const first = following ? lines.length - screenful : buffer.indexOf(view.anchor.seq);
  const start = Math.max(0, first - (following ? 0 : view.anchor.offset === undefined ? screenful : overscan));
  const end = Math.min(lines.length, first + screenful + overscan);

  const takeAnchor = (element: HTMLElement) => {
    const top = (view.scrollTop = element.scrollTop);
    const rows = rowsIn(element);
    const row = rows.find((candidate) => candidate.offsetTop + candidate.offsetHeight > top);
    if (row && row.offsetTop < top + element.clientHeight) {
      view.anchor = { seq: Number(row.dataset.seq), offset: row.offsetTop };
    } else {
      // The view is over a spacer.
      const index = Math.min(lines.length - 1, Math.floor((top / element.scrollHeight) * lines.length));
      view.anchor = { seq: lines[index]?.seq ?? 0, offset: top };
    }
    tail.top = view.anchor.seq;
  };

  useLayoutEffect(() => {
    const element = list.current;
    if (!element) return;
    const { seq, offset } = view.anchor;
    const row = rowsIn(element).find((candidate) => Number(candidate.dataset.seq) >= seq);
    if (following) element.scrollTop = element.scrollHeight;
    else if (row && offset === undefined) element.scrollTop = row.offsetTop - element.clientHeight / 3;
    else if (row && offset !== undefined && row.offsetTop !== offset) element.scrollTop += row.offsetTop - offset;
    takeAnchor(element);
  });

  useLayoutEffect(() => {
    const observer = new ResizeObserver(() => redraw({}));
    if (list.current) observer.observe(list.current);
    return () => observer.disconnect();
  }, []);

  const onScroll = ({ currentTarget: element }: { currentTarget: HTMLElement }) => {
    const moved = element.scrollTop - view.scrollTop;
    // A render may have noted the new position already, and left the view over a spacer.
    if (moved === 0 && following) return;
    if (moved < 0 && !isAtEnd(element)) tail.follow(false);
    else if (moved > 0 && isAtEnd(element)) tail.follow(true);
    takeAnchor(element);
    redraw({});
  };
  // In a flood the next render would undo a scroll before it is reported.
  const leaveEnd = () => {
    if (list.current && list.current.scrollTop > 0) tail.follow(false);
  };

  return (
    <div
      ref={list}
      class={classes("lines", wrapLines.value && "wrap", showTimes.value && "times", largeText.value && "large")}
      role="log"
      aria-label="Log"
      aria-live="off"
      aria-busy={buffer.history === "loading"}
      data-version={tail.version.value}
      tabIndex={0}
      onScroll={onScroll}
      onWheel={(event) => event.deltaY < 0 && leaveEnd()}
      onKeyDown={(event) => keysThatGoUp.includes(event.key) && leaveEnd()}
    >
      {buffer.history === "cut" && (
        <p class="cut">The page holds only the newest lines. Filter the log or download it to reach earlier ones.</p>
      )}
      <div style={{ height: `${start * rowHeight}px` }} />
      <div class="rows">
        {lines.slice(start, end).map((line) => (
          <LogRow
            key={line.seq}
            line={line}
            origin={origin}
            matcher={matcher}
            startsBuild={buffer.startsBuild(line)}
            marked={line.seq === marked?.seq}
            unfolded={unfolded.has(line.seq)}
            toggleFold={tail.toggleFold}
          />
        ))}
      </div>
      <div style={{ height: `${(lines.length - end) * rowHeight}px` }} />
    </div>
  );
}
