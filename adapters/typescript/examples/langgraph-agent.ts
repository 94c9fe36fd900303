/**
 * A LangChain agent that reads the files in inbox/, and posts to posts.log what needs a person.
 *
 * npm ci && npm run compile
 * ANTHROPIC_API_KEY=... node build/examples/langgraph-agent.js
 */

import { ChatAnthropic } from "@langchain/anthropic";
import { createAgent, tool } from "langchain";
import { proactive } from "wakeloop";
import { reflector, wrap } from "wakeloop/langgraph";
import { z } from "zod";

import { post, readInbox } from "./inbox.js";

const model = new ChatAnthropic({ model: process.env.MODEL ?? "claude-sonnet-5-6" });
const agent = createAgent({
  model,
  systemPrompt: "You watch an inbox for a team.",
  tools: [
    tool(readInbox, { name: "read_inbox", description: "Read the inbox.", schema: z.object({}) }),
    tool(post, { name: "post", description: "Post to the team.", schema: z.object({ text: z.string() }) }),
  ],
});

const handle = await proactive("inbox-watcher", wrap(agent, { govern: ["post"] }), {
  reflectWith: reflector(model),
  goals: [
    { title: "Keep the team informed", objective: "Post when a message needs a person.", pinned: true },
  ],
  cadence: { min: "15m", max: "24h", firstWake: "0s" },
});
await handle.start("inbox");
await handle.runForever();
