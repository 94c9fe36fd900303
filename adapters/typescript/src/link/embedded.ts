/** The `wakeloop` binary, as a server that lives as long as this process. */

import { type ChildProcess, spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { Socket } from "node:net";
import { resolve } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";

import { ConfigError } from "../errors.js";
import { describe } from "../faults.js";
import { encode } from "../json.js";
import { warn } from "../log.js";
import { after, pause } from "../time.js";
import { type Address, Client } from "./client.js";

const TIME_TO_START = 120_000;
const TIME_TO_END = 15_000;

/** The `wakeloop` binary: the one that `WAKELOOP_BIN` names, or else the package's own. */
export function binary(): string {
  const own = `../../bin/wakeloop${process.platform === "win32" ? ".exe" : ""}`;
  const named = process.env.WAKELOOP_BIN;
  const found = named ? resolve(named) : fileURLToPath(new URL(own, import.meta.url));
  if (existsSync(found)) return found;
  throw new ConfigError(
    `there is no binary at ${found}: set WAKELOOP_BIN, or install a package that has one`,
  );
}

/** One life of the binary. It ends when its input is closed, as it is when this process dies. */
class Life {
  readonly address: Promise<Address>;
  /** How it ended. */
  readonly ended: Promise<string>;
  readonly #child: ChildProcess;

  constructor(program: string, flags: string[], cwd: string, keys: string) {
    const child = (this.#child = spawn(program, flags, { cwd, stdio: ["pipe", "pipe", "inherit"] }));
    this.ended = new Promise((resolve) => {
      child.on("error", (error) => {
        resolve(describe(error));
      });
      child.on("exit", (status, signal) => {
        resolve(signal ?? `status ${String(status)}`);
      });
    });
    // A pipe breaks only if the binary has ended, which is told above.
    child.stdin.on("error", () => undefined).write(`${keys}\n`);
    this.address = this.#greeting(child.stdout).then((address) => {
      // It is work that keeps a program alive, and not the server.
      child.unref();
      for (const pipe of [child.stdin, child.stdout]) if (pipe instanceof Socket) pipe.unref();
      return address;
    });
  }

  async end(): Promise<void> {
    this.#child.stdin?.end();
    const watchdog = after(TIME_TO_END, () => this.#child.kill("SIGKILL"));
    await this.ended;
    clearTimeout(watchdog);
  }

  async #greeting(output: NodeJS.ReadableStream): Promise<Address> {
    const watchdog = after(TIME_TO_START, () => this.#child.kill("SIGKILL"));
    let answer: Partial<Address & { error: string }> = {};
    for await (const line of createInterface(output)) {
      if (/^\{"(url|token|error)":/.test(line)) answer = JSON.parse(line) as typeof answer;
      break;
    }
    clearTimeout(watchdog);
    if (answer.url && answer.token) return { url: answer.url, token: answer.token };
    await this.end();
    const how = `${this.#child.spawnfile} did not start as \`wakeloop embed\` does: ${await this.ended}`;
    throw new ConfigError(answer.error ?? how);
  }
}

/** Starts the binary, and starts it again whenever it dies. */
export class Embedded {
  #life: Life;

  private constructor(
    readonly client: Client,
    life: Life,
    launch: () => Life,
  ) {
    this.#life = life;
    void this.#supervise(launch);
  }

  static async start(keys: unknown, quiet: boolean): Promise<Embedded> {
    const [program, folder, line] = [binary(), process.cwd(), encode(keys)];
    const launch = () => new Life(program, quiet ? ["embed", "--quiet"] : ["embed"], folder, line);
    const life = launch();
    return new Embedded(new Client(await life.address), life, launch);
  }

  async close(): Promise<void> {
    this.client.close();
    await this.#life.end();
  }

  async #supervise(launch: () => Life): Promise<void> {
    const isClosed = () => this.client.closed.aborted;
    for (let wait = 0; ;) {
      const began = performance.now();
      const how = await this.#life.ended;
      wait = performance.now() - began > 60_000 ? 0 : Math.min(2 * wait + 50, 30_000);
      await pause(wait, this.client.closed);
      if (isClosed()) return;
      warn("the embedded server is being started again, after it ended with", how);
      try {
        this.#life = launch();
        this.client.address = await this.#life.address;
      } catch (error) {
        if (!isClosed()) warn("the embedded server could not be started", error);
      }
    }
  }
}
