/**
 * Times a wake through each adapter, beside the same loop without Wakeloop. The model is the tests'.
 *
 * npm run compile && WAKELOOP_BIN=../../target/release/wakeloop node build/bench/adapters.js
 */

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

import Anthropic from "@anthropic-ai/sdk";
import { betaZodTool } from "@anthropic-ai/sdk/helpers/beta/zod";
import type { BetaRunnableTool } from "@anthropic-ai/sdk/lib/tools/BetaRunnableTool";
import { ChatAnthropic } from "@langchain/anthropic";
import { createAgent, tool } from "langchain";
import { type Agent, type Options, proactive } from "wakeloop";
import { governed, loop, reflector, traced } from "wakeloop/anthropic";
import { reflector as graphReflector, wrap } from "wakeloop/langgraph";
import { z } from "zod";

import { scripted } from "../test/scripted.js";

let owed = 0;
const cleanups: (() => void)[] = [];
const { url } = await scripted({ after: (close) => cleanups.push(close) }, () =>
  owed > 0 ? { calls: [["post", { text: randomUUID() }]] } : { text: "Done." },
);
const folder = mkdtempSync(join(tmpdir(), "wakeloop-bench-"));

async function timed(run: () => Promise<unknown>, calls: number): Promise<number> {
  owed = calls;
  const began = performance.now();
  await run();
  assert.equal(owed, 0);
  return performance.now() - began;
}

const median = (times: number[]) => Math.round(Number(times.sort((a, b) => a - b)[times.length >> 1]));

async function row(
  name: string,
  bare: () => Promise<unknown>,
  agent: Agent,
  options: Options = {},
): Promise<void> {
  const [store, limits] = [`sqlite://${folder}/${randomUUID()}`, { actionsPerWake: 100, signalBurst: 100 }];
  await using handle = await proactive("bench", agent, { ...options, store, limits, quiet: true });
  await handle.start("e");
  const wake = async () => {
    assert.deepEqual((await handle.outcome(await handle.wake("e"))).outcome, { status: "succeeded" });
  };
  for (const calls of [3, 30]) {
    const [alone, woken]: [number[], number[]] = [[], []];
    for (let round = 0; round < 7; round++) {
      alone.push(await timed(bare, calls));
      woken.push(await timed(wake, calls));
    }
    console.log(`${name}, ${calls} calls: ${median(alone)} ms alone, ${median(woken)} ms as a wake`);
  }
}

const [about, schema] = [{ name: "post", description: "Post to #eng." }, z.object({ text: z.string() })];
const run = () => (owed--, "posted");
const messages = [{ role: "user" as const, content: "Post the news." }];

for (const streaming of [false, true]) {
  const model = new ChatAnthropic({ model: "scripted", apiKey: "none", anthropicApiUrl: url, streaming });
  const graph = () => createAgent({ model, tools: [tool(run, { ...about, schema })] });
  const [plain, config] = [graph(), { recursionLimit: 100 }];
  await row(
    streaming ? "LangGraph, streamed and with reflection" : "LangGraph",
    () => plain.invoke({ messages }, config),
    wrap(graph(), { govern: ["post"], config: () => config }),
    streaming ? { reflectWith: graphReflector(model) } : {},
  );
}

const client = new Anthropic({ apiKey: "none", baseURL: url });
const post = betaZodTool({ ...about, inputSchema: schema, run });
const [settings, guarded] = [{ model: "scripted", max_tokens: 500 }, governed(post)];
async function runTools(by = client, tools: BetaRunnableTool[] = [post]): Promise<void> {
  await by.beta.messages.toolRunner({ ...settings, tools, messages });
}
await row("Anthropic's tool runner", runTools, (wake) => runTools(traced(client, wake), [guarded]));
const ready = { ...settings, tools: [guarded], maxTurns: 100 };
await row("The ready loop", runTools, loop(client, ready));
await row(
  "The ready loop, streamed and with reflection",
  () =>
    client.beta.messages.toolRunner({ ...settings, tools: [post], messages, stream: true }).runUntilDone(),
  loop(client, { ...ready, stream: true }),
  { reflectWith: reflector(client, "scripted") },
);

for (const close of cleanups) close();
rmSync(folder, { recursive: true });
