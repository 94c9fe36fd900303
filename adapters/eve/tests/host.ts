/** The real Eve, on an app that the script `test` has built. */

import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, openSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

import { binary, connect, type Handle } from "wakeloop";

import type { Model } from "./model.ts";

const APPS = fileURLToPath(new URL("../../../target/eve", import.meta.url));

export async function until<T>(what: string, look: () => T): Promise<NonNullable<Awaited<T>>> {
  for (const deadline = Date.now() + 120_000; Date.now() < deadline;) {
    const found = await look();
    if (found) return found;
    await sleep(50);
  }
  throw new Error(`gave up waiting for ${what}`);
}

export class Host {
  readonly #folder = mkdtempSync(join(APPS, "run-"));
  /** A link to the binary. Without it, the core can't be started again. */
  readonly #core = join(this.#folder, "wakeloop");
  readonly #app: string;
  readonly #model: Model;
  #url = "";
  #process: ChildProcess | undefined;

  constructor(app: string, model: Model) {
    this.#app = app;
    this.#model = model;
    writeFileSync(join(this.#folder, "posts.jsonl"), "");
    this.mendCore();
  }

  get log(): string {
    return readFileSync(join(this.#folder, "log"), "utf8");
  }

  /** The id of the core's process. */
  get core(): number {
    return Number(execFileSync("pgrep", ["-P", String(this.#process?.pid), "-x", "wakeloop"]));
  }

  async start(variables: Record<string, string> = {}): Promise<void> {
    const probe = createServer().listen(0, "127.0.0.1");
    await once(probe, "listening");
    const PORT = String((probe.address() as AddressInfo).port);
    await once(probe.close(), "close");
    this.#url = `http://127.0.0.1:${PORT}`;
    const log = openSync(join(this.#folder, "log"), "a");
    // What `eve start` runs, with no parent to outlive a kill. With no PATH, Eve finds no sandbox to start.
    this.#process = spawn(process.execPath, [join(APPS, this.#app, ".output/server/index.mjs")], {
      cwd: this.#folder,
      stdio: ["ignore", log, log],
      env: {
        ...variables,
        ...{ PORT, HOST: "127.0.0.1", HOME: this.#folder, PATH: this.#folder, EVE_TELEMETRY_DISABLED: "1" },
        ...{ WAKELOOP_BIN: this.#core, OPENAI_BASE_URL: this.#model.url, GITHUB_API_URL: this.#model.url },
      },
    });
    await until("Eve", () => {
      if (this.#process?.exitCode !== null) throw new Error(this.log);
      return fetch(`${this.#url}/eve/v1/health`).catch(() => undefined);
    });
  }

  async stop(signal: NodeJS.Signals = "SIGTERM"): Promise<void> {
    if (this.#process?.kill(signal)) await once(this.#process, "exit");
  }

  killCore(): void {
    rmSync(this.#core);
    process.kill(this.core, "SIGKILL");
  }

  mendCore(): void {
    symlinkSync(binary(), this.#core);
  }

  /** Calls a route of the tests' own channel. */
  async ask(route: string, body?: string): Promise<unknown> {
    return (await fetch(`${this.#url}/eve/v1/tests/${route}`, { method: "POST", body })).json();
  }

  connect(): Promise<Handle> {
    return until("the core", async () => {
      const { origin: url, hash } = new URL(String(await this.ask("link")));
      const token = decodeURIComponent(hash.replace("#token=", ""));
      return connect("tested", { url, token }).catch(() => undefined);
    });
  }

  posts(to?: string): Record<string, unknown>[] {
    const lines = readFileSync(join(this.#folder, "posts.jsonl"), "utf8").split("\n").filter(Boolean);
    const all = lines.map((line) => JSON.parse(line) as Record<string, unknown>);
    return all.filter((post) => to === undefined || post.to === to);
  }
}
