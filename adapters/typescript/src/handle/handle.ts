/** The handle, and its lifetime. */

import { once } from "node:events";

import type { Client } from "../link/client.js";
import type { Embedded } from "../link/embedded.js";
import { after } from "../time.js";
import type { Worker } from "../work/worker.js";
import { Events } from "./events.js";
import { Loops } from "./loops.js";

/** How long the wakes that are underway may go on: 25 seconds by default. */
export interface Grace {
  graceMs?: number;
}

/** Steers an agent's entities. `await using` shuts it down. */
export class Handle extends Loops implements AsyncDisposable {
  readonly #worker: Worker | undefined;
  readonly #embedded: Embedded | undefined;
  readonly #outOfGrace = new AbortController();
  #closing: Promise<void> | undefined;

  /** @internal */
  constructor(name: string, client: Client, worker?: Worker, embedded?: Embedded) {
    super(name, client);
    this.#worker = worker;
    this.#embedded = embedded;
  }

  /** The server's address. An embedded one gets a new port if it is started again. */
  get url(): string {
    return this.client.address.url;
  }

  /** A link that logs a browser in to the dashboard. It holds the token, so keep it secret. */
  dashboardLink(): string {
    return `${this.url}/login#token=${encodeURIComponent(this.client.address.token)}`;
  }

  /** The events from now on, of one entity or of all. */
  events(entity?: string): Promise<Events> {
    return Events.open(this.client, this.name, entity);
  }

  async resume(): Promise<void> {
    await this.#worker?.start();
  }

  /** Works until Ctrl-C, SIGTERM or `shutdown`, and then shuts down. A second signal ends the grace. */
  async runForever(grace: Grace = {}): Promise<void> {
    const stop = () => void this.shutdown(this.#closing ? { graceMs: 0 } : grace);
    const keepAlive = setInterval(() => undefined, 3_600_000);
    process.on("SIGINT", stop).on("SIGTERM", stop);
    try {
      await this.resume();
      if (!this.client.closed.aborted) await once(this.client.closed, "abort");
    } finally {
      await this.shutdown(grace);
      clearInterval(keepAlive);
      process.off("SIGINT", stop).off("SIGTERM", stop);
    }
  }

  /** Lets the wakes that are underway finish within the grace, and hands the rest to the next worker. */
  async shutdown({ graceMs = 25_000 }: Grace = {}): Promise<void> {
    const timer = after(graceMs, () => {
      this.#outOfGrace.abort();
    });
    await (this.#closing ??= this.#close());
    clearTimeout(timer);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.shutdown();
  }

  async #close(): Promise<void> {
    await this.#worker?.stop(this.#outOfGrace.signal);
    this.client.close();
    await this.#embedded?.close();
  }
}
