/** Governing a LangChain tool. The object itself is changed, since graphs, subgraphs and closures all hold it. */

import { randomUUID } from "node:crypto";
import { isDeepStrictEqual } from "node:util";

import { type Callbacks, parseCallbackConfigArg } from "@langchain/core/callbacks/manager";
import { type ToolCall, ToolMessage } from "@langchain/core/messages";
import { mergeConfigs, type RunnableConfig } from "@langchain/core/runnables";
import { ToolInputParsingException } from "@langchain/core/tools";
import { toJsonSchema, Validator } from "@langchain/core/utils/json_schema";
import { interopSafeParseAsync, isInteropZodSchema } from "@langchain/core/utils/types";
import { isGraphBubbleUp } from "@langchain/langgraph";

import { ActionError, ConfigError, Denied } from "../errors.js";
import { describe } from "../faults.js";
import { currentCall } from "../govern/context.js";
import { type Arguments, check, CUT_OFF, modelSchema, type Rules } from "../govern/rules.js";
import { type Governed, standingFor, Tool } from "../govern/tool.js";
import { field, isObject, textOf } from "../json.js";
import { contentOf, isError } from "./messages.js";
import { traceOf } from "./trace.js";

/** A tool of LangChain's, or a runnable that `asTool` made one of. */
export interface GraphTool {
  name: string;
  schema: unknown;
  invoke(input: never, config?: never): Promise<unknown>;
}

export interface GraphRules extends Rules {
  /** The tool reads its graph's state or context, so an approved call is left for the model to make again. */
  needsGraph?: boolean;
}

interface Parts {
  name: string;
  schema: Parameters<typeof toJsonSchema>[0];
  invoke: (input: unknown, config?: RunnableConfig) => Promise<unknown>;
  call?: (input: unknown, config?: RunnableConfig | Callbacks) => Promise<unknown>;
  _call?: (...args: unknown[]) => unknown;
}

const guards = new WeakMap<object, Guard>();

export function isTool(value: unknown): value is GraphTool {
  return isObject(value) && typeof value.invoke === "function" && "schema" in value && "name" in value;
}

export function guardOf(tool: GraphTool): Guard | undefined {
  return guards.get(tool);
}

/**
 * Governs a LangChain tool in place, as `wrap` does by name.
 * Use it for a tool that only a closure holds, or before `bindTools`, so that the model sees its new schema.
 */
export function governed<T extends GraphTool>(tool: T, rules?: GraphRules): T & Governed {
  if (!isTool(tool))
    throw new ConfigError('this takes a LangChain tool. For a function, import it from "wakeloop"');
  const guard = guards.get(tool) ?? new Guard(tool as unknown as Parts, rules ?? {});
  if (rules && !isDeepStrictEqual(rules, guard.rules)) {
    throw new ConfigError(`${tool.name} is governed already, by other rules`);
  }
  guards.set(tool, guard);
  return standingFor(guard.tool, tool);
}

export class Guard {
  readonly tool: Tool;
  /** The tool as it was. */
  readonly #original: Parts;

  constructor(
    host: Parts,
    readonly rules: GraphRules,
  ) {
    const { name, schema, invoke, call } = host;
    const own = { ...rules };
    delete own.needsGraph;
    const shown = toJsonSchema(schema);
    const properties = field(shown, "properties");
    check(name, own, isObject(properties) ? Object.keys(properties) : undefined);
    this.tool = new Tool(name, (args) => this.#runApproved(args), own);
    // A subclass's own code may use private fields, which only the object itself has.
    const before = { schema, invoke, call, _call: host._call?.bind(host) };
    this.#original = Object.assign(Object.create(host) as Parts, before);

    // What `asTool` makes has no `call`, and parses by the schema that it shows.
    if (call && field(shown, "type") === "object") host.schema = modelSchema(shown, own);
    host.invoke = (input, config) => this.#invoke(input, config);
    if (call) host.call = (input, config) => this.#invoke(input, parseCallbackConfigArg(config));
  }

  async #invoke(input: unknown, config: RunnableConfig = {}): Promise<unknown> {
    const [trace, name] = [traceOf(config), this.tool.name];
    const call = field(input, "type") === "tool_call" ? (input as ToolCall) : undefined;
    const given: unknown = call ? call.args : input;
    const answer = (content: string, status: "success" | "error") =>
      new ToolMessage({ name, content, status, tool_call_id: call?.id ?? "" });
    const record = (result: unknown, failed: boolean) =>
      trace?.wake.record({ type: "called", tool: name, arguments: given, result, failed });

    // The graph gets the tool's own output, and the ledger its text.
    let output: unknown;
    const run = async (whole: Arguments) => {
      const [args, runId] = [isObject(given) ? whole : given, randomUUID()];
      trace?.guarded.add(runId);
      const timed = mergeConfigs(config, { runId, signal: currentCall()?.abortSignal });
      return resultOf((output = await this.#original.invoke(call ? { ...call, args } : args, timed)));
    };
    const validate = isObject(given) ? (whole: Arguments) => this.#validate(whole) : undefined;
    const govern = () => this.tool.call(isObject(given) ? given : { input: given }, run, validate);

    try {
      if (call && trace?.asked.get(call.id)?.isCutOff) throw new Denied(CUT_OFF);
      const called = await (trace ? trace.wake.active(govern) : govern());
      record(called.result, false);
      if (called.run) return output;
      return call ? answer(textOf(called.result), "success") : called.result;
    } catch (error) {
      record(describe(error), true);
      if (!(error instanceof ActionError)) throw error;
      if (isGraphBubbleUp(error.cause)) throw error.cause;
      if (!call) throw error;
      return answer(error.message, "error");
    }
  }

  async #validate(args: Arguments): Promise<void> {
    const { schema } = this.#original;
    const problems = isInteropZodSchema(schema)
      ? (await interopSafeParseAsync(schema, args)).error?.issues
      : new Validator(schema as ConstructorParameters<typeof Validator>[0]).validate(args).errors;
    if (!problems?.length) return;
    throw new ToolInputParsingException(
      `the arguments do not fit the schema: ${textOf(problems)}`,
      textOf(args),
    );
  }

  async #runApproved(args: Arguments): Promise<unknown> {
    const call: ToolCall = { type: "tool_call", id: "approved", name: this.tool.name, args };
    return resultOf(await this.#original.invoke(call, { signal: currentCall()?.abortSignal }));
  }
}

function resultOf(output: unknown): unknown {
  // The tool handled its own error, but may have had an effect.
  if (isError(output)) throw new Error(textOf(contentOf(output)));
  return contentOf(output);
}
