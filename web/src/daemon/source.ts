/** Where logs come from: a daemon or a snapshot. */
import { createContext } from "preact";
import type { Line } from "../logs/buffer";
import type { LogQuery, LogUpdate } from "../wire.gen";

export interface LogSource {
  /** Replaces the page's one subscription. The result ends it. */
  subscribe(query: LogQuery, receive: (update: LogUpdate) => void): () => void;
  /** Returns all the lines that the query selects. */
  read(query: LogQuery): Promise<Line[]>;
}

export const Logs = createContext<LogSource>({ subscribe: () => () => undefined, read: () => Promise.resolve([]) });
