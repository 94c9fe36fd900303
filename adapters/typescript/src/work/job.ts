/** One piece of work from the server, and the calls that its credential allows. */

import { setMaxListeners } from "node:events";

import { ApiError, Unreachable } from "../errors.js";
import { fromWire } from "../link/casing.js";
import type { Client } from "../link/client.js";

export interface Sent {
  id: string;
  credential: string;
  type: string;
}

export class Job {
  readonly id: string;
  readonly type: string;
  /** Its type says what this holds. */
  readonly brief: unknown;
  readonly #client: Client;
  readonly #credential: string;
  #ending: AbortController | undefined;
  #isOver = false;
  #calls = 0;

  constructor(client: Client, { id, credential, type, ...brief }: Sent) {
    this.id = id;
    this.type = type;
    this.brief = fromWire(brief);
    this.#client = client;
    this.#credential = credential;
  }

  get isOver(): boolean {
    return this.#isOver;
  }

  /** Made on demand, since aborting is slow. */
  get abortSignal(): AbortSignal {
    if (!this.#ending) setMaxListeners(0, (this.#ending = new AbortController()).signal);
    if (this.#isOver) this.end();
    return this.#ending.signal;
  }

  end(): void {
    this.#isOver = true;
    this.#ending?.abort(over());
  }

  newCall(): string {
    return String(this.#calls++);
  }

  async request(route: string, body?: unknown, patience?: number): Promise<unknown> {
    if (this.#isOver) throw over();
    try {
      const sending = { body, patience, token: this.#credential };
      return await this.#client.request(body ? "POST" : "GET", `/v1/job${route}`, sending);
    } catch (error) {
      if (error instanceof ApiError && error.code === "job_over") this.end();
      throw error;
    }
  }

  /** Tries for as long as the job lasts. */
  async insist(route: string, body: unknown): Promise<unknown> {
    for (;;) {
      try {
        return await this.request(route, body);
      } catch (error) {
        if (!(error instanceof Unreachable) || this.#client.closed.aborted) throw error;
      }
    }
  }
}

function over(): ApiError {
  return new ApiError("the wake is over", "job_over", 410);
}
