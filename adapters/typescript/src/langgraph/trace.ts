/** A wake's transcript, from LangChain's callbacks. */

import { BaseCallbackHandler } from "@langchain/core/callbacks/base";
import { getContextVariable, registerConfigureHook, setContextVariable } from "@langchain/core/context";
import { AIMessage } from "@langchain/core/messages";
import type { LLMResult } from "@langchain/core/outputs";
import type { RunnableConfig } from "@langchain/core/runnables";
import { AsyncLocalStorageProviderSingleton } from "@langchain/core/singletons";

import { ConfigError, WakeloopError } from "../errors.js";
import { describe } from "../faults.js";
import { field, textOf } from "../json.js";
import type { Wake } from "../wake.js";
import { contentOf, isCutOff, isError, usageOf } from "./messages.js";

/** Where a run's `configurable`, and LangChain's context, have its `Trace`. */
export const KEY = "wakeloop";

type Handler<Name extends keyof BaseCallbackHandler> = Parameters<
  Extract<BaseCallbackHandler[Name], (...args: never[]) => unknown>
>;

export function traceOf(config: RunnableConfig | undefined): Trace | undefined {
  return (config?.configurable?.[KEY] ?? getContextVariable(KEY)) as Trace | undefined;
}

export class Trace extends BaseCallbackHandler {
  override readonly name = KEY;
  /** The runs of governed tools, which record themselves. */
  readonly guarded = new Set<string>();
  /** The calls that models have asked for, by id. */
  readonly asked = new Map<string | undefined, { name: string; isCutOff: boolean }>();
  readonly #models = new Map<string, string>();
  readonly #calls = new Map<string, { tool: string; arguments: string }>();
  readonly #governed: ReadonlySet<string>;
  readonly #maxTurns: number;
  #mistake: Error | undefined;

  constructor(
    readonly wake: Wake,
    governed: ReadonlySet<string>,
    maxTurns: number,
  ) {
    super({ raiseError: true });
    this.#governed = governed;
    this.#maxTurns = maxTurns;
  }

  override copy(): this {
    return this;
  }

  /** Reaches even the nested runs that are given callbacks of their own. */
  async follow<T>(run: () => Promise<T>): Promise<T> {
    // LangChain's setters change the context in place, so they are given one of their own.
    const storage = AsyncLocalStorageProviderSingleton.getInstance();
    const result = await storage.run({}, () => {
      registerConfigureHook({ contextVar: KEY, inheritable: true });
      setContextVariable(KEY, this);
      return run();
    });
    // A tool node shows errors to the model, and goes on.
    if (this.#mistake) throw this.#mistake;
    return result;
  }

  override handleLLMStart(...[, , runId, , , , metadata]: Handler<"handleLLMStart">): void {
    this.wake.checkSpending();
    if (this.#models.size >= this.#maxTurns) {
      this.#mistake ??= new WakeloopError(`the graph had not ended after ${this.#maxTurns} model calls`);
    }
    if (this.#mistake) throw this.#mistake;
    this.#models.set(runId, textOf(metadata?.ls_model_name ?? "unknown"));
  }

  override handleChatModelStart(...[model, , ...rest]: Handler<"handleChatModelStart">): void {
    this.handleLLMStart(model, [], ...rest);
  }

  override handleLLMEnd({ generations }: LLMResult, runId: string): void {
    for (const [generation] of generations) {
      const reply = field(generation, "message");
      if (AIMessage.isInstance(reply)) {
        this.wake.record({
          type: "replied",
          model: this.#models.get(runId) ?? "unknown",
          usage: usageOf(reply),
        });
        for (const { id, name } of reply.tool_calls ?? [])
          this.asked.set(id, { name, isCutOff: isCutOff(reply) });
      }
      const text = AIMessage.isInstance(reply) ? reply.text : generation?.text;
      if (text) this.wake.record({ type: "said", text });
    }
  }

  override handleToolStart(...[tool, input, runId, , , , runName, callId]: Handler<"handleToolStart">): void {
    if (this.guarded.has(runId)) return;
    const name = runName ?? this.asked.get(callId)?.name ?? String(tool.id.at(-1));
    if (this.#governed.has(name)) {
      throw (this.#mistake = new ConfigError(
        `another tool named ${name} is ungoverned: put it in \`govern\``,
      ));
    }
    this.#calls.set(runId, { tool: name, arguments: input });
  }

  override handleToolEnd(output: unknown, runId: string): void {
    this.#called(runId, contentOf(output), isError(output));
  }

  override handleToolError(error: unknown, runId: string): void {
    this.#called(runId, describe(error), true);
  }

  #called(runId: string, result: unknown, failed: boolean): void {
    const call = this.#calls.get(runId);
    if (call) this.wake.record({ type: "called", ...call, result, failed });
  }
}
