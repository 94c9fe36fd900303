/** Reflection on a chat model. */

import type { BaseChatModel } from "@langchain/core/language_models/chat_models";

import { ConfigError } from "../errors.js";
import { keepSecret } from "../faults.js";
import type { Model } from "../jobs.js";
import { field } from "../json.js";
import { isCutOff, usageOf } from "./messages.js";

/** Reflection on this model. Prices know it by its own name, unless you give another. */
export function reflector(model: BaseChatModel, { name = nameOf(model) } = {}): Model {
  if (!name) throw new ConfigError("this model does not tell its name: give it as the option `name`");
  keepSecret(field(model, "apiKey"));
  return {
    name,
    async complete({ systemWithSchema, messages, abortSignal }) {
      const turns = [{ role: "system", content: systemWithSchema }, ...messages];
      const reply = await model.invoke(turns, { signal: abortSignal });
      return { text: reply.text, usage: usageOf(reply), cutOff: isCutOff(reply) };
    },
  };
}

function nameOf(model: BaseChatModel): string | undefined {
  // The second is where `initChatModel` keeps it.
  return (
    model.getLsParams({}).ls_model_name ??
    (field(field(model, "_defaultConfig"), "model") as string | undefined)
  );
}
