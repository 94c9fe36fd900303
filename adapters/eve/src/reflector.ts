/** Reflection on a model of the AI SDK. */

import { generateText, type LanguageModel } from "ai";
import type { Model } from "wakeloop";

/** The `reflectWith` for a model, or for the id of one on the AI Gateway. */
export function reflector(model: LanguageModel): Model {
  return {
    name: typeof model === "string" ? model : `${model.provider.replace(/\..*/, "")}/${model.modelId}`,
    async complete({ system, messages, schema, maxTokens, abortSignal }) {
      // In words, since not every provider takes a schema, and the server repairs what comes back.
      const form = schema && `Reply with JSON alone, which fits this schema: ${JSON.stringify(schema)}`;
      const { text, usage, finishReason } = await generateText({
        model,
        messages,
        abortSignal,
        instructions: [system, form].filter(Boolean).join("\n\n"),
        maxOutputTokens: maxTokens ?? undefined,
        maxRetries: 0,
      });
      const { inputTokens: input = 0, outputTokens: output = 0, inputTokenDetails } = usage;
      const cached = inputTokenDetails.cacheReadTokens;
      return { text, usage: { input, output, cached }, cutOff: finishReason === "length" };
    },
  };
}
