/**
 * A loop of your own, which streams. It posts to posts.log what needs a person among the files in inbox/.
 *
 * npm ci && npm run compile
 * ANTHROPIC_API_KEY=... node build/examples/anthropic-own-loop.js
 */

import Anthropic from "@anthropic-ai/sdk";
import { governed, modelSchema, proactive, type Wake } from "wakeloop";
import { reflector, traced } from "wakeloop/anthropic";

import * as inbox from "./inbox.js";

const [client, model] = [traced(new Anthropic()), process.env.MODEL ?? "claude-sonnet-5-6"];
const post = governed(inbox.post);
const schema = { type: "object" as const, properties: { text: { type: "string" } }, required: ["text"] };
const tools = [{ name: "post", description: "Post to the team.", input_schema: modelSchema(schema) }];

async function agent(wake: Wake): Promise<string> {
  const content = `${wake.report}\n## Inbox\n${JSON.stringify(await inbox.readInbox())}`;
  const messages: Anthropic.MessageParam[] = [{ role: "user", content }];
  for (let turn = 0; turn < 10; turn++) {
    const stream = client.messages.stream({ model, max_tokens: 4096, tools, messages });
    const reply = await stream.finalMessage();
    if (reply.stop_reason !== "tool_use")
      return reply.content.map((it) => ("text" in it ? it.text : "")).join("");
    const results: Anthropic.ToolResultBlockParam[] = [];
    for (const use of reply.content.filter((block) => block.type === "tool_use")) {
      const { text, failed } = await wake.call(post, use.input);
      results.push({ type: "tool_result", tool_use_id: use.id, content: text, is_error: failed });
    }
    messages.push({ role: "assistant", content: reply.content }, { role: "user", content: results });
  }
  throw new Error("the model had not answered after 10 turns");
}

const handle = await proactive("inbox-watcher", agent, {
  reflectWith: reflector(client, model),
  goals: [
    { title: "Keep the team informed", objective: "Post when a message needs a person.", pinned: true },
  ],
  cadence: { min: "15m", max: "24h", firstWake: "0s" },
});
await handle.start("inbox");
await handle.runForever();
