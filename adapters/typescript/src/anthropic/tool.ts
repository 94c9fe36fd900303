/** Governing one of the SDK's runnable tools. */

import type { BetaRunnableTool, BetaToolRunContext } from "@anthropic-ai/sdk/lib/tools/BetaRunnableTool";

import { ConfigError } from "../errors.js";
import { currentCall } from "../govern/context.js";
import { type Arguments, check, modelSchema, type Rules } from "../govern/rules.js";
import { type Governed, standingFor, Tool, toolOf } from "../govern/tool.js";
import { field, isObject, textOf } from "../json.js";

export type Content = Awaited<ReturnType<BetaRunnableTool["run"]>>;

/**
 * A governed copy of a tool such as `betaZodTool` makes, for the tool runner, `loop` or a loop of your own.
 * Its schema gains `override_reason`, and loses what is bound. Rules see the arguments as the model wrote them.
 */
export function governed<Input>(
  given: BetaRunnableTool<Input>,
  rules: Rules<NoInfer<Input>> = {},
): BetaRunnableTool<unknown> & Governed {
  if (typeof field(given, "run") !== "function") {
    throw new ConfigError('this takes a runnable tool. For a function, import it from "wakeloop"');
  }
  if (toolOf(given) ?? toolOf(given.run)) throw new ConfigError(`${given.name} is governed already`);
  const [own, schema] = [rules as Rules, field(given, "input_schema")];
  const properties = field(schema, "properties");
  check(given.name, own, isObject(properties) ? Object.keys(properties) : undefined);

  const runWith = (context?: BetaToolRunContext) => (args: Arguments) => {
    const signals = [context?.signal, currentCall()?.abortSignal].filter((signal) => signal != null);
    return given.run(given.parse(args), context && { ...context, signal: AbortSignal.any(signals) });
  };
  const tool = new Tool(given.name, runWith(), own);
  return standingFor(tool, {
    ...given,
    ...(isObject(schema) ? { input_schema: modelSchema(schema, own) } : {}),
    // What is bound is not there yet, so it is `run` that parses.
    parse: (args: unknown) => args,
    async run(args: unknown, context?: BetaToolRunContext) {
      return asContent((await tool.call(args, runWith(context), given.parse)).result);
    },
  } as BetaRunnableTool<unknown>);
}

/** Blocks stay as they are, and anything else becomes text. */
export function asContent(result: unknown): Content {
  const isBlock = (it: unknown) =>
    ["text", "image", "document", "search_result"].includes(field(it, "type") as string);
  return Array.isArray(result) && result.length > 0 && result.every(isBlock)
    ? (result as Content)
    : textOf(result);
}
