/** One log on show: its subscription, its lines, and whether the reader follows its end. */
import { batch, signal } from "@preact/signals";
import type { LogSource } from "../daemon/source";
import type { LogQuery, LogUpdate } from "../wire.gen";
import { LogBuffer, type Line } from "./buffer";

export class Tail {
  /** Rises with each change to the buffer. */
  readonly version = signal(0);
  readonly following = signal(true);
  /** Whether lines have come since the reader paused. */
  readonly behind = signal(false);
  /** The line that the last jump led to. */
  readonly marked = signal<{ seq: number } | undefined>(undefined);
  readonly error = signal<string | undefined>(undefined);
  /** The lines whose JSON or whole length is shown. */
  readonly unfolded = signal<ReadonlySet<number>>(new Set());
  /** The seq of the first line in view. */
  top = 0;

  private wanted = false;
  private unsubscribe?: () => void;

  constructor(
    private readonly source: LogSource,
    private readonly query: LogQuery,
    readonly buffer = new LogBuffer(),
  ) {}

  /** Subscribes. The daemon starts over with the newest lines, so none is lost or doubled. */
  open(): void {
    this.wanted = true;
    this.unsubscribe = this.source.subscribe(this.query, (update) => batch(() => this.take(update)));
  }

  close(): void {
    this.wanted = false;
    this.hold();
  }

  private hold(): void {
    this.unsubscribe?.();
    this.unsubscribe = undefined;
  }

  private take(update: LogUpdate): void {
    const reading = !this.following.value && this.buffer.lines.length > 0;
    if (reading && update.placement !== "prepend") {
      this.behind.value = true;
      // Nothing is taken from under a reader. The rest waits in the daemon until they follow again.
      if (update.placement === "replace" || this.buffer.overfull) {
        this.hold();
        return;
      }
    }
    this.buffer.apply(update);
    if (!reading && this.buffer.overfull) this.buffer.trim();
    this.error.value = update.error;
    this.version.value++;
  }

  follow(on: boolean): void {
    batch(() => {
      this.following.value = on;
      if (on) [this.behind.value, this.marked.value] = [false, undefined];
    });
    if (on && this.wanted && !this.unsubscribe) this.open();
  }

  /** Goes to the next line that passes a test, and reports whether there is one. */
  jump(step: 1 | -1, test: (line: Line, index: number) => boolean): boolean {
    const { buffer } = this;
    const marked = this.marked.value;
    let from = buffer.indexOf(marked?.seq ?? this.top);
    if (!marked && this.following.value) from = step < 0 ? buffer.lines.length : -1;
    const line = buffer.find(from, step, test);
    if (!line) return false;
    batch(() => {
      this.following.value = false;
      this.marked.value = { seq: line.seq };
    });
    return true;
  }

  readonly toggleFold = (seq: number): void => {
    const unfolded = new Set(this.unfolded.value);
    if (!unfolded.delete(seq)) unfolded.add(seq);
    this.unfolded.value = unfolded;
  };
}
