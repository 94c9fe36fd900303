// The TypeScript side: it runs each line of standard input, and prints the time and the result.

import { randomUUID } from "node:crypto";
import { createInterface } from "node:readline";

import { EventStream } from "../../adapters/browser/dist/index.js";
import { connect, governed, Pending, proactive } from "../../adapters/typescript/dist/index.js";

const [url, token, outside] = process.argv.slice(2);
const post = governed(function post() {
  return "done";
});

const deeds = {
  post: async (_, text) => (await post({ text })) === "done",
  async plan(wake, text) {
    wake.note("Watch", text);
    wake.addGoal({ title: randomUUID(), objective: text });
    wake.promise(text, new Date(Date.now() + 3 * 86_400_000));
    wake.nextIn("13h", text);
    return (await wake.flush()).length === 0;
  },
  ask: (wake, text) => wake.ask(text).catch((error) => error instanceof Pending),
  call: async (wake, text) => !(await wake.call("relay", { text })).failed,
};

async function agent(wake) {
  let done = 0;
  for (const { kind, payload } of wake.signals)
    for (const text of payload) done += await deeds[kind](wake, text);
  return `did ${done}.`;
}

const reflection = {
  entry: "All is well.",
  changed: true,
  next_wake: "suggested",
  next_wake_reason: "as usual",
};
const relay = { name: "relay", description: "Passes a text on.", url: `http://${outside}/relay` };
const open = (store) =>
  proactive("own", agent, {
    goals: [{ title: "Watch", objective: "Keep watch.", pinned: true }],
    sources: { quiet: () => ({ cursor: 0 }) },
    reflectWith: { name: "instant", complete: () => JSON.stringify(reflection) },
    serverTools: [{ ...relay, parameters: { properties: { text: { type: "string" } } } }],
    store: `sqlite://${store}`,
    limits: { actionsPerWake: 100 },
    quiet: true,
  });
const [handle, own] = [await connect("bench", { url, token }), await open("typescript.db")];

async function does(kind, payload) {
  const { id } = await own.start(randomUUID());
  return own.wakeRecord(id, (await own.outcome(await own.wake(id, { kind, payload }))).number);
}

async function heard(entity, payload) {
  const [events, types] = [await handle.events(entity), []];
  await handle.wake(entity, { kind: "push", payload });
  for await (const { type } of events) {
    if (type === "wake_finished") return types;
    types.push(type);
  }
}

// The browser's client connects only where there is a page.
globalThis.location = new URL(url);

function shown(entity, payload) {
  return new Promise((resolve, reject) => {
    let waking;
    const stop = new EventStream({ url, token, entity }).subscribe(({ status, events, error }) => {
      if (error) reject(error);
      if (status === "live") waking ??= handle.wake(entity, { kind: "push", payload });
      if (!events.some(({ type }) => type === "wake_finished")) return;
      stop();
      resolve(events.map(({ type }) => type));
    });
  });
}

const scope = { handle, open, does, heard, shown };
for await (const line of createInterface({ input: process.stdin })) {
  const call = new Function(...Object.keys(scope), `return async () => ${line}`)(...Object.values(scope));
  const began = performance.now();
  const result = await call();
  console.log(JSON.stringify([(performance.now() - began) / 1000, JSON.stringify(result ?? null)]));
}
await Promise.all([handle.shutdown(), own.shutdown()]);
