/** Tools whose calls pass the envelope. */

import { isDeepStrictEqual } from "node:util";

import { ConfigError, Denied } from "../errors.js";
import { field, isObject, textOf } from "../json.js";
import type { Wake } from "../wake.js";
import { currentCall, governingWake, within } from "./context.js";
import { type Arguments, asRun, check, checkPrecondition, judge, type Rules } from "./rules.js";

const TOOL = Symbol.for("wakeloop.tool");

/** Whether a call's effect ran, and what stands for it. */
export interface Called {
  run: boolean;
  result: unknown;
}

/** What `governed` returns. */
export interface Governed {
  readonly [TOOL]: Tool;
}

/** A governed tool in a host's own form. `run` has the effect, given its arguments. */
export class Tool {
  readonly [TOOL] = this;

  constructor(
    readonly name: string,
    readonly run: (args: Arguments) => unknown,
    readonly rules: Rules = {},
  ) {
    check(name, rules);
  }

  /**
   * Governs a call by the current context. If the effect does not run, the result is the stored one, or the
   * words for a dry run or a pending approval.
   *
   * @param run Takes the place of the tool's own, for this call.
   * @param validate Throws on arguments that can't run, before they could leave an unknown action.
   */
  async call(args: unknown, run = this.run, validate?: Tool["run"]): Promise<Called> {
    const wake = governingWake();
    if (!wake) return { run: true, result: await this.#callUngoverned(args, run) };
    // The caller's own objects, such as dates, are used rather than their JSON.
    const whole = asRun(this.rules, args, wake.data);
    const outer = currentCall();
    if (outer?.tool === this.name && isDeepStrictEqual(outer.arguments, whole)) {
      throw new ConfigError(`${this.name} is governed twice, as a host's tool and as its function`);
    }
    // It is for the envelope to say that the entity's data lacks something.
    if (Object.keys(this.rules.bind ?? {}).every((name) => whole[name] != null)) await validate?.(whole);
    return this.#callIn(wake, args, () => run(whole));
  }

  async #callIn(wake: Wake, args: unknown, run: () => unknown): Promise<Called> {
    const outcome = { run: false, result: undefined as unknown };
    const effect = () => {
      outcome.run = true;
      return run();
    };
    try {
      outcome.result = await wake.perform(this.name, args as Arguments, effect, this.rules);
    } catch (error) {
      // By name, since the wake may be another copy's of this package.
      if (field(error, "name") !== "Pending") throw error;
      return { run: false, result: field(error, "message") };
    }
    return wake.dryRun ? { run: false, result: textOf(outcome.result) } : outcome;
  }

  async #callUngoverned(given: unknown, run: Tool["run"]): Promise<unknown> {
    if (Object.keys(this.rules.bind ?? {}).length > 0) {
      throw new Denied(`Not done: ${this.name} needs an entity's data, so it runs only in a wake.`);
    }
    const args = asRun(this.rules, given, undefined);
    if ((await judge(this.rules, args)).approval) {
      throw new Denied(`Not done: ${this.name} needs approval, which can be asked for only in a wake.`);
    }
    await checkPrecondition(() => this.rules.precondition?.(args));
    return within({ call: undefined }, () => run(args));
  }
}

/** The tool behind a governed function. */
export function toolOf(value: unknown): Tool | undefined {
  return (Object(value) as Partial<Governed>)[TOOL];
}

/** Has `toolOf` find a tool behind a host's own object. */
export function standingFor<T extends object>(tool: Tool, value: T): T & Governed {
  return Object.assign(value, { [TOOL]: tool });
}

/** What the caller of a governed function passes: no bound arguments, and perhaps the model's reason. */
export type Passed<A, Bound extends keyof A> = ([Bound] extends [never] ? A : Omit<A, Bound>) & {
  override_reason?: string;
};

/**
 * Puts a function's calls through the envelope. Its first parameter is the object of a call's arguments.
 *
 * A call that gives no result throws an `ActionError`. One that waits for approval, or is a dry run's, returns
 * words that say so, and one that has been done returns the JSON of its first result.
 */
export function governed<A extends object, Rest extends unknown[], R, Bound extends keyof A = never>(
  effect: (args: A, ...rest: Rest) => R,
  options: Omit<Rules<NoInfer<A>>, "bind"> & { name?: string; bind?: Record<Bound, string> } = {},
): ((args: Passed<A, Bound>, ...rest: Rest) => Promise<Awaited<R> | string>) & Governed {
  if (typeof effect !== "function") throw new ConfigError("governed() takes a function: put it innermost");
  const { name = effect.name, ...rules } = options;
  if (!name) throw new ConfigError("a governed function with no name needs the option `name`");
  if (toolOf(effect)) throw new ConfigError(`${name} is governed already`);
  if (effect.constructor.name.endsWith("GeneratorFunction")) {
    throw new ConfigError(`${name} is a generator, whose effect would come after its outcome`);
  }
  const run = effect as (args: unknown, ...rest: unknown[]) => unknown;
  const tool = new Tool(name, run, rules as Rules);

  async function call(this: unknown, args: unknown = {}, ...rest: Rest): Promise<Awaited<R> | string> {
    // Only the first is recorded, so calls that differed in the others would count as one.
    if (!isObject(args)) throw new Denied(`Not done: ${name} takes its arguments as one object.`);
    return (await tool.call(args, (whole) => run.call(this, whole, ...rest))).result as Awaited<R> | string;
  }
  return standingFor(tool, Object.defineProperty(call, "name", { value: name }));
}
