/** How a tool is governed. */

import { ConfigError, Denied, NotDone } from "../errors.js";
import { describe } from "../faults.js";
import type { Awaitable } from "../jobs.js";
import { field, isObject } from "../json.js";
import { toWire } from "../link/casing.js";
import type { Duration } from "../options.js";

/** The argument with which a model passes a soft hold. */
const OVERRIDE = "override_reason";
/** What a model is told of a call in a reply that met the token limit. */
export const CUT_OFF = "Not done: your reply was cut off. Be briefer.";
const OVERRIDE_HELP =
  "Leave this out, unless a call was held back and you were told that a reason lets it pass.";

export type Arguments = Record<string, unknown>;

/** At most `limit` actions of a tool `per` `"wake"`, `"goal"` or duration. */
export interface Cap {
  limit: number;
  per: Duration;
  perSubject?: boolean;
  acrossEntities?: boolean;
  soft?: boolean;
}

/** The rules of a governed tool. Their functions are given the call's arguments, bound ones included. */
export interface Rules<A = Arguments> {
  /** The arguments that say what a call is about. Calls that agree on them are the same action. */
  subject?: readonly (keyof A & string)[];
  /** Arguments that are hidden from the model, each with a JSON pointer into the entity's data. */
  bind?: { readonly [Name in keyof A]?: string };
  approval?: boolean | ((args: A) => Awaitable<boolean>);
  approvalLasts?: Duration;
  /** Gives a reason to hold a call back, until the model gives an `override_reason`. */
  hold?: (args: A) => Awaitable<string | false | null | undefined>;
  /** Runs just before each effect. If it throws or returns `false`, the action is not done. */
  precondition?: (args: A) => unknown;
  caps?: readonly Cap[];
  once?: boolean;
  oncePer?: Duration;
  holdRepeatsFor?: Duration;
  idempotent?: boolean;
  timeout?: Duration;
}

/** What the rules' functions made of a call. */
export interface Ruling {
  approval: boolean;
  hold?: string;
}

const NAMES: readonly string[] = [
  ...["subject", "bind", "approval", "approvalLasts", "hold", "precondition", "caps"],
  ...["once", "oncePer", "holdRepeatsFor", "idempotent", "timeout"],
];

/** Refuses what the server can't see to be wrong. `parameters` are the tool's, if they are known. */
export function check(tool: string, rules: Rules, parameters?: readonly string[]): void {
  const stray = Object.keys(rules).find((name) => !NAMES.includes(name));
  if (stray) throw new ConfigError(`${tool}: there is no rule \`${stray}\`. There are: ${NAMES.join(", ")}`);
  if (typeof rules.subject === "string") throw new ConfigError(`${tool}: \`subject\` is a list of names`);
  const named = [...(rules.subject ?? []), ...Object.keys(rules.bind ?? {})];
  const missing = parameters && named.find((name) => !parameters.includes(name));
  if (missing) {
    throw new ConfigError(`${tool}: \`subject\` or \`bind\` names \`${missing}\`, which is not an argument`);
  }
}

export function onTheWire(rules: Rules, { approval, hold }: Ruling): unknown {
  return toWire({ ...rules, approval, hold, precondition: undefined });
}

/** The arguments that the effect would get. */
export function asRun(rules: Rules, args: unknown, data: unknown): Arguments {
  if (!isObject(args)) return args as Arguments;
  const own = Object.entries(args).filter(([name]) => name !== OVERRIDE);
  const bound = Object.entries(rules.bind ?? {}).map(([name, pointer]) => [name, at(data, pointer)] as const);
  return Object.fromEntries([...own, ...bound]);
}

function at(data: unknown, pointer = ""): unknown {
  const names = pointer.split("/").map((part) => part.replaceAll("~1", "/").replaceAll("~0", "~"));
  return names.slice(1).reduce(field, data);
}

export async function judge({ approval, hold }: Rules, args: Arguments): Promise<Ruling> {
  try {
    const needsApproval: unknown = typeof approval === "function" ? await approval(args) : approval;
    const reason = await hold?.(args);
    return { approval: Boolean(needsApproval), ...(reason ? { hold: reason } : {}) };
  } catch (error) {
    throw new Denied(`Not done: a rule could not judge these arguments: ${describe(error)}`, {
      cause: error,
    });
  }
}

export async function checkPrecondition(precondition: () => unknown): Promise<void> {
  let holds;
  try {
    holds = await precondition();
  } catch (error) {
    throw new NotDone(`its precondition failed: ${describe(error)}`, { cause: error });
  }
  if (holds === false) throw new NotDone("its precondition does not hold");
}

/** A tool's JSON Schema as a model should see it: with `override_reason`, and without what is bound. */
export function modelSchema<Schema extends object>(
  schema: Schema,
  { bind = {} }: Pick<Rules, "bind"> = {},
): Schema {
  const { properties, required } = schema as { properties?: Arguments | null; required?: string[] | null };
  const shown = Object.entries(properties ?? {}).filter(([name]) => !Object.hasOwn(bind, name));
  return {
    ...schema,
    properties: { ...Object.fromEntries(shown), [OVERRIDE]: { type: "string", description: OVERRIDE_HELP } },
    required: (required ?? []).filter((name) => !Object.hasOwn(bind, name)),
  };
}
