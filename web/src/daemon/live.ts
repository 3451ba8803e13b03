/** The websocket to a running daemon. */
import { batch, effect } from "@preact/signals";
import { unpack, type Line } from "../logs/buffer";
import type { Frame, LogBatch, LogQuery, LogUpdate, Request } from "../wire.gen";
import { Refusal, renewToken, request } from "./http";
import type { LogSource } from "./source";
import { applyDelta, connection, objectChanges, showsObjects } from "./state";

const retryDelay = { first: 100, longest: 1000 };

export class LiveDaemon implements LogSource {
  private socket?: WebSocket;
  private failures = 0;
  private subscription = 0;
  private receive?: (update: LogUpdate) => void;

  constructor() {
    effect(() => {
      if (connection.value === "live") this.send({ objects: showsObjects.value });
    });
  }

  /** Connects, and does so again whenever the connection is lost. */
  async connect(): Promise<void> {
    let token: string;
    try {
      token = await renewToken();
    } catch (error) {
      if (error instanceof Refusal && error.status === 403) connection.value = "locked";
      else this.retry();
      return;
    }
    // A second press of Sign in may have got here first.
    if (this.socket && this.socket.readyState !== WebSocket.CLOSED) return;
    this.socket = new WebSocket(`${location.origin.replace(/^http/, "ws")}/joust/socket?csrf=${token}`);
    this.socket.onmessage = (message: MessageEvent<string>) => this.take(JSON.parse(message.data) as Frame);
    this.socket.onclose = () => this.retry();
  }

  private retry(): void {
    connection.value = "lost";
    setTimeout(() => void this.connect(), Math.min(retryDelay.longest, retryDelay.first * 2 ** this.failures++));
  }

  private take({ state, logs, objects }: Frame): void {
    this.failures = 0;
    this.send({ ack: true });
    batch(() => {
      if (state) applyDelta(state);
      if (logs?.id === this.subscription) this.receive?.(logs);
      if (objects) objectChanges.value++;
      connection.value = "live";
    });
  }

  private send(message: Request): void {
    if (this.socket?.readyState === WebSocket.OPEN) this.socket.send(JSON.stringify(message));
  }

  subscribe(query: LogQuery, receive: (update: LogUpdate) => void): () => void {
    const id = ++this.subscription;
    this.receive = receive;
    this.send({ logs: { id, query } });
    return () => {
      if (this.subscription !== id) return;
      this.receive = undefined;
      this.send({ logs: { id: ++this.subscription } });
    };
  }

  async read(query: LogQuery): Promise<Line[]> {
    const batches = (await (await request("logs", query)).text()).split("\n").filter(Boolean);
    return batches.flatMap((json) => unpack(JSON.parse(json) as LogBatch));
  }
}
