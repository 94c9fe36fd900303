/** Taking jobs from the server. */

import { randomBytes } from "node:crypto";

import { inFlight } from "../govern/context.js";
import { onTheWire } from "../govern/rules.js";
import { type Client, path, PATIENCE } from "../link/client.js";
import { warn } from "../log.js";
import { pause } from "../time.js";
import { doJob, type Duties } from "./duties.js";
import { Job, type Sent } from "./job.js";
import { Keeper } from "./keeper.js";

export interface Work {
  jobs: Sent[];
  ended: string[];
  drained: boolean;
  lease_seconds: number;
}

export class Worker {
  readonly #name = randomBytes(8).toString("hex");
  readonly #holding = new Map<string, Job>();
  readonly #draining = new AbortController();
  readonly #route: string;
  readonly #tools: Record<string, unknown>;
  #started: Promise<void> | undefined;
  #keeper: Keeper | undefined;
  #patience = PATIENCE;

  constructor(
    private readonly client: Client,
    agent: string,
    private readonly duties: Duties,
    private readonly concurrency: number,
  ) {
    this.#route = path("v1", "agents", agent, "work");
    const rules = [...duties.tools].map(([name, { rules }]) => {
      return [name, onTheWire(rules, { approval: Boolean(rules.approval) })] as const;
    });
    this.#tools = Object.fromEntries(rules);
  }

  async start(): Promise<void> {
    if (this.#draining.signal.aborted) return;
    await (this.#started ??= this.#begin().catch((error: unknown) => {
      this.#started = undefined;
      throw error;
    }));
  }

  /** Takes no more wakes, lets those that are underway go on until the signal, and hands the rest back. */
  async stop(outOfGrace: AbortSignal): Promise<void> {
    this.#draining.abort();
    await this.#started?.catch(() => undefined);
    if (!this.#keeper) return;
    await this.#keepPolling(0, outOfGrace);
    await this.#keeper.stop();
    const leaving = this.client.request("DELETE", this.#route + path(this.#name), { patience: 2_000 });
    // If this is not heard, the lease runs out.
    await leaving.catch(() => undefined);
    for (const job of this.#holding.values()) job.end();
    inFlight.delete(this);
  }

  async #begin(): Promise<void> {
    // This poll returns at once, so a bad token or rule is the caller's error and not a line in a log.
    const work = await this.#poll(0);
    const poll = { worker: this.#name, concurrency: 0, tools: this.#tools };
    this.#keeper = new Keeper(this.#route, poll);
    inFlight.add(this);
    this.#take(work);
    void this.#keepPolling(this.concurrency, this.#draining.signal);
  }

  async #keepPolling(concurrency: number, until: AbortSignal): Promise<void> {
    const goesOn = () => !until.aborted;
    for (let wait = 0; goesOn();) {
      try {
        const work = await this.#poll(concurrency, until);
        if (!goesOn()) return;
        this.#take(work);
        if (work.drained) return;
        wait = 0;
      } catch (error) {
        if (!goesOn() || (concurrency === 0 && this.#holding.size === 0)) return;
        warn("could not ask for work, and will try again", error);
        await pause((wait = Math.min(2 * wait + 100, 5_000)), until);
      }
    }
  }

  async #poll(concurrency: number, signal?: AbortSignal): Promise<Work> {
    const body = { worker: this.#name, concurrency, holding: [...this.#holding.keys()], tools: this.#tools };
    return (await this.client.request("POST", this.#route, {
      body,
      patience: this.#patience,
      signal,
    })) as Work;
  }

  #take({ jobs, ended, lease_seconds }: Work): void {
    // A poll lasts a third of the lease. If it is lost, there must be time for another.
    this.#patience = Math.min((lease_seconds * 2000) / 3, 35_000);
    this.#keeper?.watch(this.client.address, lease_seconds * 1000);
    for (const id of ended) {
      this.#holding.get(id)?.end();
      this.#holding.delete(id);
    }
    for (const sent of jobs) {
      const job = new Job(this.client, sent);
      this.#holding.set(job.id, job);
      void this.#do(job);
    }
  }

  async #do(job: Job): Promise<void> {
    try {
      await doJob(job, this.duties);
    } catch (error) {
      if (!job.isOver) {
        // It stays held until it times out. Otherwise it would be sent, and run, again and again.
        warn("could not finish a job", error);
        return;
      }
    }
    this.#holding.delete(job.id);
    job.end();
  }
}
