/** What governs a call that is made here and now. */

import { AsyncLocalStorage } from "node:async_hooks";
import { isMainThread } from "node:worker_threads";

import { Denied } from "../errors.js";
import type { Wake } from "../wake.js";

/** An action that may run. */
export interface Call<Arguments = unknown> {
  readonly tool: string;
  /** With the bound ones, and without `override_reason`. */
  readonly arguments: Arguments;
  /** The idempotency key. */
  readonly key: string;
  readonly entity: string;
  readonly data: unknown;
  readonly timeoutMs: number;
}

/** An action whose effect or precondition is running. */
export interface Running<Arguments = unknown> extends Call<Arguments> {
  /** Aborted at the timeout. */
  readonly abortSignal: AbortSignal;
}

interface Context {
  scope?: Wake | "ungoverned" | "other job";
  call?: Running;
}

interface Shared {
  storage: AsyncLocalStorage<Context>;
  /** This process's running jobs, and its started workers, since a callback can outlive its job. */
  inFlight: Set<object>;
}

// A second copy of this package must not take a wake's call for an ordinary request.
const globals = globalThis as Record<symbol, Shared | undefined>;
const shared = (globals[Symbol.for("wakeloop.context")] ??= {
  storage: new AsyncLocalStorage(),
  inFlight: new Set(),
});

export const { inFlight } = shared;

export function within<T>(context: Context, work: () => T): T {
  return shared.storage.run({ ...shared.storage.getStore(), ...context }, work);
}

export async function asJob<T>(work: () => Promise<T>): Promise<T> {
  inFlight.add(work);
  try {
    return await shared.storage.run({ scope: "other job" }, work);
  } finally {
    inFlight.delete(work);
  }
}

/** Runs an ordinary request. Governed tools run unrecorded in it, unless they need approval or bind. */
export function ungoverned<T>(work: () => T): T {
  return shared.storage.run({ scope: "ungoverned" }, work);
}

/** The wake that this code is part of, if its context has come along. */
export function currentWake(): Wake | undefined {
  const scope = shared.storage.getStore()?.scope;
  return typeof scope === "string" ? undefined : scope;
}

/** The action whose effect or precondition this code is. There is none in an ordinary request. */
export function currentCall(): Running | undefined {
  return shared.storage.getStore()?.call;
}

/** The wake that governs a call made here, or none for an ordinary request. If in doubt, it throws `Denied`. */
export function governingWake(): Wake | undefined {
  const scope = shared.storage.getStore()?.scope;
  if (scope === "other job") throw new Denied("Not done: only the agent of a wake can act.");
  // A worker thread can't see whether the main one has a wake in flight.
  if (!scope && (inFlight.size > 0 || !isMainThread)) {
    throw new Denied(
      "Not done: this call has lost track of its wake. The program must make it within `wake.active()`, " +
        "or within `ungoverned()` for an ordinary request.",
    );
  }
  return currentWake();
}
