/** A scratch project with a HOME and a port of its own, run by a real binary. */
import { execFile, spawn, type ChildProcess } from "node:child_process";
import { randomInt, randomUUID } from "node:crypto";
import { once } from "node:events";
import fs from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import path from "node:path";
import { promisify } from "node:util";
import { expect } from "vitest";

export const joust = process.env.JOUST_BIN ?? path.resolve(import.meta.dirname, "../../bin/joust");

/** Above the range that Linux gives to outgoing connections, so that it stays free while a daemon restarts. */
export async function freePort(): Promise<number> {
  for (;;) {
    const port = randomInt(61_000, 65_000);
    const probe = createServer().listen(port, "127.0.0.1");
    try {
      await once(probe, "listening");
      await once(probe.close(), "close");
      return port;
    } catch {
      // Taken: try another.
    }
  }
}

export class Project {
  /** What the commands that were started have printed. */
  output = "";
  port = 0;
  readonly env: NodeJS.ProcessEnv;
  private readonly root = fs.realpathSync(fs.mkdtempSync(path.join(tmpdir(), "joust-web-")));
  private readonly started: ChildProcess[] = [];
  private namespace?: string;

  constructor(private readonly binary = joust) {
    const inherited = Object.entries(process.env).filter(([name]) => !/^(XDG_|TILT_|JOUST_|KUBECONFIG$|CI$)/.test(name));
    this.env = { ...Object.fromEntries(inherited), HOME: path.join(this.root, "home"), TILT_DISABLE_ANALYTICS: "1" };
    for (const folder of ["home", "shop"]) fs.mkdirSync(path.join(this.root, folder));
  }

  path = (name: string) => path.join(this.root, "shop", name);
  url = (page = "/") => `http://localhost:${this.port}${page}`;
  read = (name: string) => (fs.existsSync(this.path(name)) ? fs.readFileSync(this.path(name), "utf8") : "");
  append = (name: string, text: string) => fs.appendFileSync(this.path(name), text);

  /** Saves each file in one step, so that nothing sees it half written. */
  write(files: Record<string, string>): void {
    for (const [name, text] of Object.entries(files)) {
      const draft = path.join(this.root, "draft");
      fs.writeFileSync(draft, text);
      fs.renameSync(draft, this.path(name));
    }
  }

  /** Runs a program, which must succeed, and returns its standard output. */
  async exec(program: string, ...args: string[]): Promise<string> {
    return (await promisify(execFile)(program, args, { cwd: this.path("."), env: this.env })).stdout;
  }

  run = (...args: string[]) => this.exec(this.binary, ...args);

  /** Starts a command that serves on the project's port, and waits until it has said so. */
  async serve(...args: string[]): Promise<void> {
    this.port ||= await freePort();
    this.env.TILT_PORT = String(this.port);
    const from = this.output.length;
    const child = spawn(this.binary, [...args, `--port=${this.port}`], { cwd: this.path("."), env: this.env, stdio: "pipe" });
    this.started.push(child);
    for (const stream of [child.stdout, child.stderr]) {
      stream.on("data", (data: Buffer) => this.output.length < 1 << 20 && (this.output += data.toString()));
    }
    await expect.poll(() => this.output.slice(from)).toContain(this.url());
  }

  async up(files: Record<string, string> = {}): Promise<void> {
    this.write(files);
    await this.serve("up", "--stream");
  }

  async stop(): Promise<void> {
    for (const child of this.started.splice(0)) {
      if (child.kill("SIGINT")) await once(child, "exit");
    }
  }

  /** Gives the project a namespace of its own in the test cluster. */
  async useCluster(): Promise<void> {
    this.namespace = `test-web-${randomUUID().slice(0, 8)}`;
    const config = fs.readFileSync(process.env.KUBECONFIG ?? "", "utf8");
    this.env.KUBECONFIG = path.join(this.root, "kubeconfig");
    fs.writeFileSync(this.env.KUBECONFIG, config.replace("namespace: default", `namespace: ${this.namespace}`));
    await this.exec("kubectl", "create", "namespace", this.namespace);
    await expect.poll(() => this.exec("kubectl", "get", "serviceaccounts"), { interval: 250 }).toContain("default");
  }

  async remove(): Promise<void> {
    await this.stop();
    if (this.namespace) {
      await this.exec("kubectl", "delete", "deployments", "--all", "--wait=false");
      await this.exec("kubectl", "delete", "namespace", this.namespace, "--wait=false");
    }
    fs.rmSync(this.root, { recursive: true, force: true, maxRetries: 5 });
  }
}
