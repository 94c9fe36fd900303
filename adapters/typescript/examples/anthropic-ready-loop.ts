/**
 * The ready loop. It reads the files in inbox/, and posts to posts.log what needs a person.
 *
 * npm ci && npm run compile
 * ANTHROPIC_API_KEY=... node build/examples/anthropic-ready-loop.js
 */

import Anthropic from "@anthropic-ai/sdk";
import { betaZodTool } from "@anthropic-ai/sdk/helpers/beta/zod";
import { proactive } from "wakeloop";
import { governed, loop, reflector } from "wakeloop/anthropic";
import { z } from "zod";

import { post, readInbox } from "./inbox.js";

const [client, model] = [new Anthropic(), process.env.MODEL ?? "claude-sonnet-5-6"];
const inputSchema = z.object({ text: z.string() });
const tools = [
  betaZodTool({
    name: "read_inbox",
    description: "Read the inbox.",
    inputSchema: z.object({}),
    run: readInbox,
  }),
  governed(betaZodTool({ name: "post", description: "Post to the team.", inputSchema, run: post })),
];
const agent = loop(client, { model, tools, system: "You watch an inbox for a team." });

const handle = await proactive("inbox-watcher", agent, {
  reflectWith: reflector(client, model),
  goals: [
    { title: "Keep the team informed", objective: "Post when a message needs a person.", pinned: true },
  ],
  cadence: { min: "15m", max: "24h", firstWake: "0s" },
});
await handle.start("inbox");
await handle.runForever();
