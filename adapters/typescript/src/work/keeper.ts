/** Keeps a worker's lease, from a thread of its own, while your code blocks the event loop. */

import { Worker as Thread } from "node:worker_threads";

import type { Address } from "../link/client.js";
import { warn } from "../log.js";

export interface Post {
  route: string;
  /** A poll that takes no wakes. */
  poll: object;
  /** Goes up for as long as the event loop turns. */
  beats: Int32Array;
}

export interface Watch {
  address: Address;
  leaseMs: number;
}

export class Keeper {
  readonly #beats = new Int32Array(new SharedArrayBuffer(4));
  readonly #thread: Thread;
  #heart: NodeJS.Timeout | undefined;
  #watch: Watch | undefined;

  constructor(route: string, poll: object) {
    const workerData: Post = { route, poll, beats: this.#beats };
    this.#thread = new Thread(new URL("./keeper-thread.js", import.meta.url), { workerData, execArgv: [] });
    this.#thread.unref();
    this.#thread.on("error", (error) => {
      warn("a wake that blocks the event loop for a whole lease will be lost", error);
    });
  }

  watch(address: Address, leaseMs: number): void {
    if (this.#watch?.address === address && this.#watch.leaseMs === leaseMs) return;
    this.#thread.postMessage((this.#watch = { address, leaseMs }));
    clearInterval(this.#heart);
    this.#heart = setInterval(() => Atomics.add(this.#beats, 0, 1), leaseMs / 12).unref();
  }

  async stop(): Promise<void> {
    clearInterval(this.#heart);
    await this.#thread.terminate();
  }
}
