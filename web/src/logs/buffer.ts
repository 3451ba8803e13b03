/** The lines that a page holds. */
import type { History, Level, LogBatch, LogUpdate, SpanInfo } from "../wire.gen";

export interface Line {
  seq: number;
  time: string;
  level: Level;
  span: SpanInfo;
  text: string;
  /** joust wrote it, not a program. */
  own?: boolean;
}

/** internal/webui/logfeed.go has the same figures. */
export const pageRoom = { lines: 100_000, characters: 16 << 20 };

export function unpack({ spans = [], runs = [] }: LogBatch): Line[] {
  const lines: Line[] = [];
  for (const { seq, time, level, span: index, texts, own } of runs) {
    const span = spans[index];
    if (span) texts.forEach((text, i) => lines.push({ seq: seq + i, time, level, span, text, own }));
  }
  return lines;
}

export class LogBuffer {
  /** In the order of their seq. */
  lines: Line[] = [];
  history: History = "loading";
  private characters = 0;
  private cut = false;
  /** The seq of the first line of each update, by span. */
  private buildStarts = new Map<string, number>();

  constructor(private readonly room = pageRoom) {}

  apply({ placement, batch, history }: LogUpdate): void {
    if (placement === "replace") {
      [this.lines, this.characters, this.cut] = [[], 0, false];
      this.buildStarts.clear();
    }
    // Earlier lines would no longer join up with the rest.
    if (placement === "prepend" && this.cut) return;
    const added = unpack(batch);
    for (const { text, span, seq } of added) {
      this.characters += text.length;
      if (span.source === "build") this.buildStarts.set(span.id, Math.min(seq, this.buildStarts.get(span.id) ?? seq));
    }
    if (placement === "prepend") this.lines = added.concat(this.lines);
    else for (const line of added) this.lines.push(line);
    this.history = this.cut ? "cut" : history;
  }

  /** Whether it is time to trim, which is left until a tenth can go at once. */
  get overfull(): boolean {
    return this.lines.length > this.room.lines * 1.1 || this.characters > this.room.characters * 1.1;
  }

  /** Drops the oldest lines, down to the room. */
  trim(): void {
    let gone = 0;
    for (const line of this.lines) {
      if (this.lines.length - gone <= this.room.lines && this.characters <= this.room.characters) break;
      this.characters -= line.text.length;
      if (this.startsBuild(line)) this.buildStarts.delete(line.span.id);
      gone++;
    }
    [this.lines, this.cut, this.history] = [this.lines.slice(gone), true, "cut"];
  }

  startsBuild(line: Line): boolean {
    return this.buildStarts.get(line.span.id) === line.seq;
  }

  /** Whether the line at index is the first of an error's. */
  startsError(index: number): boolean {
    const [before, line] = [this.lines[index - 1], this.lines[index]];
    return line?.level === "error" && !(before?.level === "error" && before.time === line.time && !line.text.endsWith("}"));
  }

  /** The index of the first line at or after seq. */
  indexOf(seq: number): number {
    let [low, high] = [0, this.lines.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if ((this.lines[middle]?.seq ?? Infinity) < seq) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  /** The nearest line past an index that passes a test, going round at the ends. */
  find(from: number, step: 1 | -1, test: (line: Line, index: number) => boolean): Line | undefined {
    const { length } = this.lines;
    for (let n = 1; n <= length; n++) {
      const index = (from + n * step + length) % length;
      const line = this.lines[index];
      if (line && test(line, index)) return line;
    }
    return undefined;
  }
}
