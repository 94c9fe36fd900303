/** A ready loop, and reflection. */

import type { Anthropic } from "@anthropic-ai/sdk";
import type { BetaRunnableTool, BetaToolUse } from "@anthropic-ai/sdk/lib/tools/BetaRunnableTool";

import { ConfigError, WakeloopError } from "../errors.js";
import { describe } from "../faults.js";
import { CUT_OFF } from "../govern/rules.js";
import { toolOf } from "../govern/tool.js";
import type { Agent, Model } from "../jobs.js";
import { cut, field, isObject } from "../json.js";
import { MAX_FOR_MODEL, type Wake } from "../wake.js";
import { usageOf } from "./reply.js";
import { asContent, type Content } from "./tool.js";
import { type AnyClient, impatient, traced } from "./trace.js";

const MAX_TOKENS = 8_192;

/** The rest of `messages.create`, such as `system`. With `stream`, replies may be longer. */
type Params = Partial<Omit<Anthropic.MessageCreateParams, "messages" | "model" | "tools">>;
type Request = Anthropic.MessageCreateParams;

export interface LoopOptions extends Params {
  model: Anthropic.Model;
  /** Runnable tools, such as `betaZodTool` makes, or definitions of tools that the provider runs. */
  tools?: readonly (BetaRunnableTool | Anthropic.ToolUnion)[];
  /** The most replies in a wake, past which it fails: 25 by default. */
  maxTurns?: number;
}

/** An agent that gives a model the report, and runs its calls until it has answered. */
export function loop(client: AnyClient, { tools = [], maxTurns = 25, ...params }: LoopOptions): Agent {
  if (!tools.every(isObject))
    throw new ConfigError("`tools` takes the SDK's tools, such as `betaZodTool` makes");
  const runnable = new Map(tools.flatMap((tool) => ("run" in tool ? [[tool.name, tool] as const] : [])));

  async function agent(wake: Wake): Promise<string> {
    const tracing = traced(client, wake);
    const ofServer = wake.serverTools.map(({ parameters, ...rest }) => ({
      ...rest,
      input_schema: parameters,
    }));
    const offered = [...tools, ...ofServer] as Anthropic.ToolUnion[];
    const messages: Anthropic.MessageParam[] = [{ role: "user", content: wake.report }];
    const request = {
      max_tokens: MAX_TOKENS,
      ...params,
      messages,
      ...(offered.length > 0 && { tools: offered }),
    };

    for (let turn = 0; turn < maxTurns; turn++) {
      const reply = await create(tracing, request, wake.abortSignal);
      const stop = reply.stop_reason;
      if (stop === "refusal" || stop === "model_context_window_exceeded") {
        throw new WakeloopError(`the model stopped with ${stop}`);
      }
      messages.push({ role: "assistant", content: reply.content });
      const results = [];
      for (const use of reply.content.filter((block) => block.type === "tool_use")) {
        results.push(
          stop === "tool_use" ? await run(wake, runnable.get(use.name), use) : answer(use, CUT_OFF, true),
        );
      }
      if (results.length > 0) messages.push({ role: "user", content: results });
      else if (stop !== "pause_turn") return textIn(reply);
    }
    throw new WakeloopError(`the model had not answered after ${maxTurns} turns`);
  }

  return Object.assign(agent, {
    tools: [...runnable.values()].flatMap((it) => toolOf(it) ?? toolOf(it.run) ?? []),
  });
}

async function run(wake: Wake, tool: BetaRunnableTool | undefined, use: Anthropic.ToolUseBlock) {
  if (!tool) {
    const { text, failed } = await wake.call(use.name, use.input);
    return answer(use, text, failed);
  }
  const toolUse = use as BetaToolUse;
  const context = { toolUse, toolUseBlock: toolUse, signal: wake.abortSignal };
  try {
    return answer(use, asContent(await tool.run(tool.parse(use.input), context)), false);
  } catch (error) {
    // The SDK's `ToolError` has content of its own.
    return answer(
      use,
      asContent(field(error, "name") === "ToolError" ? field(error, "content") : describe(error)),
      true,
    );
  }
}

function answer(
  { id }: Anthropic.ToolUseBlock,
  content: Content,
  failed: boolean,
): Anthropic.ToolResultBlockParam {
  const shown = typeof content === "string" ? cut(content, MAX_FOR_MODEL).toWellFormed() : content;
  return {
    type: "tool_result",
    tool_use_id: id,
    content: shown,
    is_error: failed,
  };
}

/** Reflection on this client. `params` are the rest of `messages.create`. */
export function reflector(client: AnyClient, model: Anthropic.Model, params: Params = {}): Model {
  const asking = impatient(client);
  return {
    name: model,
    async complete({ systemWithSchema: system, messages, maxTokens, abortSignal }) {
      const request = { model, system, messages, max_tokens: maxTokens ?? MAX_TOKENS, ...params };
      const reply = await create(asking, request, abortSignal);
      return { text: textIn(reply), usage: usageOf(reply), cutOff: reply.stop_reason === "max_tokens" };
    },
  };
}

function create(
  client: AnyClient,
  { stream, ...request }: Params & Omit<Request, "stream">,
  signal: AbortSignal,
) {
  return stream
    ? client.messages.stream(request, { signal }).finalMessage()
    : client.messages.create(request, { signal });
}

function textIn(reply: Anthropic.Message): string {
  return reply.content.map((block) => (block.type === "text" ? block.text : "")).join("");
}
