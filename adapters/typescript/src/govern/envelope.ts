/** One action's way through the server's envelope: ask, run, report. */

import { ActionError, Denied, NotDone, Pending, Unknown } from "../errors.js";
import { describe, type Fault, ofEffect } from "../faults.js";
import { plain, storable, textOf } from "../json.js";
import { inTime } from "../time.js";
import type { Job } from "../work/job.js";
import { type Call, type Running, within } from "./context.js";
import { type Arguments, asRun, checkPrecondition, judge, onTheWire, type Rules } from "./rules.js";

interface Run {
  verdict: "run";
  arguments: unknown;
  key: string;
  timeout_seconds: number;
}

export interface Settled {
  verdict: "done" | "pending" | "denied" | "not_done" | "unknown" | "failed";
  result?: unknown;
  message?: string;
}

/** An action that must not run: it has been done, or this is a dry run. `result` stands for it. */
export interface Stored {
  readonly run: false;
  readonly result: unknown;
}

/** Leave to have an effect, now. Report how it went before the wake ends, or the action is `unknown`. */
export interface Permit<A = unknown> extends Call<A> {
  readonly run: true;
  /** Reports that it happened. Throws `Unknown` if its timeout had passed. */
  done(result?: unknown): Promise<void>;
  /** Reports an error, and returns the one to show the model. Only `NotDone` means that nothing happened. */
  failed(error: unknown): Promise<ActionError>;
}

export async function request(job: Job, tool: string, args: unknown, rules: Rules): Promise<Permit | Stored> {
  const { entity, data } = job.brief as Call;
  const asked = asJson(tool, args);
  const ruling = await judge(rules, asRun(rules, args, data));
  // The wall clock, since the other may stand still while the machine sleeps.
  const [call, since] = [job.newCall(), Date.now()];
  let verdict;
  try {
    verdict = await ask(job, "/actions", { call, tool, arguments: asked, rules: onTheWire(rules, ruling) });
  } catch (error) {
    // If only the answer was lost, this keeps the action from being left unknown.
    const fault = { message: "its worker did not hear that it could run", kind: "not_done" };
    job.request("/outcomes", { call, error: fault }).catch(() => undefined);
    throw error;
  }
  if (verdict.verdict !== "run") return { run: false, result: resultOf(tool, verdict) };

  const report = (outcome: { result: unknown } | { error: Fault }) =>
    job.insist("/outcomes", { call, ...outcome }).catch(() => undefined) as Promise<Settled | undefined>;
  const permit: Permit = {
    ...{ run: true, tool, entity, data, arguments: verdict.arguments, key: verdict.key },
    timeoutMs: verdict.timeout_seconds * 1000,
    async done(result) {
      const settled = await report({ result: storable(result) });
      if (settled) resultOf(tool, settled);
    },
    async failed(error) {
      const fault = ofEffect(error);
      const settled = await report({ error: fault });
      const ours: Settled = { verdict: fault.kind ? "not_done" : "unknown", message: fault.message };
      return Object.assign(errorOf(tool, settled?.message ? settled : ours), { cause: error });
    },
  };
  try {
    await clear(job, permit, rules, since);
  } catch (error) {
    throw await permit.failed(error);
  }
  return permit;
}

/** Has a permitted effect, and reports it. */
export async function carryOut<T>(permit: Permit, effect: (call: Running) => T): Promise<Awaited<T>> {
  let result;
  try {
    result = await run(permit, permit.timeoutMs, effect);
  } catch (error) {
    throw await permit.failed(error);
  }
  await permit.done(result);
  return result;
}

export function run<T>(allowed: Call, ms: number, effect: (call: Running) => T): Promise<Awaited<T>> {
  const stop = new AbortController();
  const { tool, key, entity, data, timeoutMs } = allowed;
  const call: Running = {
    ...{ tool, key, entity, data, timeoutMs, arguments: allowed.arguments },
    get abortSignal() {
      return stop.signal;
    },
  };
  return inTime(ms, () => within({ call }, () => effect(call)), stop);
}

/** The last checks before an effect. */
export async function clear(job: Job, call: Call, { precondition }: Rules, since: number): Promise<void> {
  const half = call.timeoutMs / 2;
  if (precondition)
    await checkPrecondition(() => run(call, half, () => precondition(call.arguments as Arguments)));
  if (Date.now() - since > half) throw new NotDone("it could not start within half of its timeout");
  if (job.isOver) throw new NotDone("the wake is over");
}

/** With no answer, the answer is no. */
export async function ask(job: Job, route: string, body: object): Promise<Run | Settled> {
  try {
    return (await job.request(route, body)) as Run | Settled;
  } catch (error) {
    throw new Denied(`Not done: ${describe(error)}.`, { cause: error });
  }
}

export function resultOf(tool: string, verdict: Settled): unknown {
  if (verdict.verdict === "done") return verdict.result;
  throw errorOf(tool, verdict);
}

function errorOf(tool: string, { verdict, result, message }: Settled): ActionError {
  if (verdict === "pending") return Object.assign(new Pending(textOf(result)), { tool, result });
  const kinds: Record<string, typeof ActionError> = { denied: Denied, not_done: NotDone, unknown: Unknown };
  return Object.assign(new (kinds[verdict] ?? ActionError)(message), { tool });
}

function asJson(tool: string, args: unknown): unknown {
  try {
    return plain(args ?? {});
  } catch (error) {
    throw new Denied(`Not done: the arguments of ${tool} must be JSON: ${describe(error)}.`);
  }
}
