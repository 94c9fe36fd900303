// The TypeScript side: it runs each line of standard input, and prints the time and the result.

import { createInterface } from "node:readline";

import { EventStream } from "../../adapters/browser/dist/index.js";
import { connect, governed, proactive } from "../../adapters/typescript/dist/index.js";

const [url, token] = process.argv.slice(2);
const post = governed(function post() {
  return "done";
});

async function agent(wake) {
  for (const { payload } of wake.signals) for (const text of payload) await post({ text });
  return "done";
}

const open = (store) =>
  proactive("own", agent, {
    sources: { quiet: () => ({ cursor: 0 }) },
    reflectWith: { name: "instant", complete: () => JSON.stringify({ entry: "All is well." }) },
    store: `sqlite://${store}`,
    limits: { actionsPerWake: 100, signalBurst: 100_000 },
    quiet: true,
  });
const [handle, own] = [await connect("bench", { url, token }), await open("typescript.db")];
await own.start("own");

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

const scope = { handle, own, open, heard, shown };
for await (const line of createInterface({ input: process.stdin })) {
  const call = new Function(...Object.keys(scope), `return async () => ${line}`)(...Object.values(scope));
  const began = performance.now();
  const result = await call();
  console.log(JSON.stringify([(performance.now() - began) / 1000, JSON.stringify(result ?? null)]));
}
await Promise.all([handle.shutdown(), own.shutdown()]);
