/** What went wrong with a turn's model, and what that means for the schedule. */

import { AccountProblem, Outage, RateLimited } from "wakeloop";

import type { RunEvent } from "./host.js";

/** OpenClaw sleeps out a `Retry-After` of any length inside the turn. Past this, a later wake is better. */
const MAX_WAITING_MS = 30_000;

const ACCOUNT = ["auth", "auth_permanent", "billing"];
const OUTAGE = ["overloaded", "server_error", "timeout", "tls_certificate"];
/** For a while after such a failure the host calls no model, and says why only in words. */
const COOLDOWN = /disabled after a provider auth\/billing failure/;

interface Ending {
  phase?: string;
  error?: string;
  errorObservation?: { failoverReason?: string };
}

export class Trouble {
  readonly #givingUp = new AbortController();
  #failure: { message: string; reason: string } | undefined;
  #waitedMs = 0;
  #retryAfterSeconds: number | undefined;

  get givenUp(): AbortSignal {
    return this.#givingUp.signal;
  }

  /** Whether the host's latest try ended in an error. It then returns the error's text as if it were a reply. */
  get hasFailed(): boolean {
    return this.#failure !== undefined;
  }

  watch({ stream, data }: RunEvent): void {
    if (stream === "lifecycle") {
      const { phase, error, errorObservation } = data as Ending;
      if (phase === "start") this.#failure = undefined;
      else if (error) this.#failure ??= { message: error, reason: errorObservation?.failoverReason ?? "" };
    } else if (stream === "run_status" && typeof data.delayMs === "number") {
      this.#waitedMs += data.delayMs;
      if (this.#waitedMs <= MAX_WAITING_MS) return;
      if (data.delayMs > MAX_WAITING_MS) this.#retryAfterSeconds = data.delayMs / 1000;
      this.#givingUp.abort();
    }
  }

  /** The error to fail the wake with. */
  explain(thrown: unknown): unknown {
    if (thrown instanceof Error && COOLDOWN.test(thrown.message)) return new AccountProblem(thrown.message);
    if (!this.#failure) return thrown;
    const { message, reason } = this.#failure;
    if (reason === "rate_limit" || this.#retryAfterSeconds)
      return new RateLimited(message, this.#retryAfterSeconds);
    if (ACCOUNT.includes(reason)) return new AccountProblem(message);
    return OUTAGE.includes(reason) ? new Outage(message) : new Error(message, { cause: thrown });
  }
}
