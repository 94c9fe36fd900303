import assert from "node:assert/strict";
import { test, type TestContext } from "node:test";

import Anthropic from "@anthropic-ai/sdk";
import { betaZodTool } from "@anthropic-ai/sdk/helpers/beta/zod";
import type { Wake } from "wakeloop";
import { governed, loop, reflector, traced } from "wakeloop/anthropic";
import { z } from "zod";

import { calling, MEMORY, resultsOf, scripted, USAGE } from "./scripted.js";
import { ENTITY, failure, only, started, states, succeeded } from "./support.js";

const [model, apiKey] = ["scripted", "sk-ant-not-in-the-environment"];
const asking = (wake: Wake) => ({
  model,
  max_tokens: 99,
  messages: [{ role: "user" as const, content: wake.report }],
});

async function provider(t: TestContext, script: Parameters<typeof scripted>[1]) {
  const { url, requests } = await scripted(t, script);
  return { client: new Anthropic({ baseURL: url, apiKey }), requests };
}

function poster(rules = {}) {
  const posts: object[] = [];
  const inputSchema = z.object({ text: z.string(), team: z.string().default("all") });
  const run = (args: object) => (posts.push(args), "posted");
  return {
    posts,
    post: governed(betaZodTool({ name: "post", description: "Post.", inputSchema, run }), rules),
  };
}

const POSTING = [
  { type: "replied", model, usage: USAGE },
  { type: "said", text: "Let me see." },
  { type: "called", tool: "post", arguments: '{"text":"#7 is red"}', result: "posted", failed: false },
  { type: "replied", model, usage: USAGE },
];
const REFLECTION = { type: "replied", model, usage: USAGE };

for (const stream of [false, true]) {
  const how = stream ? "streaming" : "whole";

  test(`the ready loop remembers, and shows the model a denial (${how})`, async (t) => {
    const { client, requests } = await provider(t, calling(["post", { text: "#7 is red" }]));
    const { post, posts } = poster({ bind: { team: "/teamName" } });
    const agent = loop(client, { model, tools: [post], stream });
    const handle = await started(t, agent, { reflectWith: reflector(client, model, { stream }) });
    const first = await succeeded(handle);
    assert.deepEqual(
      [first.moves, first.output, first.usage.input, first.warnings],
      [[...POSTING, REFLECTION], "posted", 3 * USAGE.input, []],
    );
    const second = await succeeded(handle);
    assert(second.report.includes(MEMORY));
    assert.match(second.output, /^Not done.*override_reason/);
    assert(only(requests.slice(-1).flatMap(resultsOf)).is_error);
    assert.deepEqual(posts, [{ text: "#7 is red", team: "eng" }]);
    assert.deepEqual(Object.keys(requests[0]?.tools?.[0]?.input_schema.properties ?? {}), [
      "text",
      "override_reason",
    ]);
  });

  test(`the tool runner is traced and governed (${how})`, async (t) => {
    const client = traced((await provider(t, calling(["post", { text: "#7 is red" }]))).client);
    const { post, posts } = poster();
    const handle = await started(t, async (wake) => {
      const reply = await client.beta.messages.toolRunner({ ...asking(wake), tools: [post], stream });
      return JSON.stringify(reply.content);
    });
    assert.deepEqual((await succeeded(handle)).moves, [...POSTING, { type: "said", text: "posted" }]);
    assert.match((await succeeded(handle)).output, /Not done/);
    assert.equal(posts.length, 1);
  });
}

test("a stream that is left early is still counted, and a wake that is over calls no model", async (t) => {
  const { client, requests } = await provider(t, () => ({ text: "Half 😀", hangs: true }));
  let late = (): Promise<unknown> => Promise.resolve();
  const handle = await started(t, async (wake) => {
    const create = () => traced(traced(client), wake).messages.create({ ...asking(wake), stream: true });
    for await (const event of await create()) if (event.type === "content_block_stop") break;
    late = create;
  });
  assert.deepEqual((await succeeded(handle)).moves, [
    { type: "replied", model, usage: { ...USAGE, output: 0 } },
    { type: "said", text: "Half 😀" },
  ]);
  await assert.rejects(late(), /the wake is over/);
  assert.equal(requests.length, 1);
});

test("a call that was cut off, is malformed or has no tool does not run", async (t) => {
  const { client } = await provider(t, (request) => {
    if (request.messages.length === 1) return { calls: [["post", { text: "Do n" }]], stop: "max_tokens" };
    return request.messages.length === 3
      ? {
          calls: [
            ["post", { text: 7 }],
            ["pots", {}],
          ],
        }
      : { text: "Sorry." };
  });
  const { post, posts } = poster();
  const handle = await started(t, loop(client, { model, tools: [post] }));
  const calls = (await succeeded(handle)).moves.filter((move) => move.type === "called");
  assert.deepEqual(
    calls.map(({ failed }) => failed),
    [true, true, true],
  );
  assert.match(calls.map(({ result }) => result).join(), /cut off[^]*no tool[^]*expected string/);
  assert.deepEqual([posts, await states(handle)], [[], []]);
});

test("the ready loop's approved calls run without the model, and its turns are bounded", async (t) => {
  const { client } = await provider(t, () => ({ calls: [["post", { text: "@all" }]] }));
  const { post, posts } = poster({ approval: true });
  const handle = await started(t, loop(client, { model, tools: [post], maxTurns: 2 }));
  assert.match((await failure(handle)).error, /after 2 turns/);
  await handle.approve(only(await handle.approvals()));
  await handle.finished(ENTITY, 2);
  assert.deepEqual(posts, [{ text: "@all", team: "all" }]);
});

test("a bad key and a long Retry-After end the wake at once, with their causes", async (t) => {
  const { client, requests } = await provider(t, () =>
    requests.length === 1
      ? { status: 401, text: `bad key ${apiKey}` }
      : { status: 429, headers: { "retry-after": "7200" } },
  );
  const handle = await started(t, loop(client, { model }));
  const refused = await failure(handle);
  assert.equal(refused.cause, "account");
  assert.match(refused.error, /bad key \[secret\]/);
  const limited = await failure(handle);
  assert.deepEqual([limited.cause, limited.next?.by, requests.length], ["rate_limited", "rate_limit", 2]);
});
