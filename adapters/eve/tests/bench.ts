/** Times a wake, beside a person's chat with the same Eve. Run it with `test --bench`. */

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";

import { Host } from "./host.ts";
import { call, Model } from "./model.ts";

const model = await new Model().start();
const host = new Host("tested", model);
await host.start();
const handle = await host.connect();

async function chat(name: string): Promise<void> {
  assert.equal(await host.ask("chat", name), "Done.");
}

async function wake(name: string, calls: number): Promise<void> {
  await handle.start(name, { limits: { actionsPerWake: 100 } });
  assert.equal((await handle.finished(name, 1)).actions, calls);
}

async function timed(run: typeof wake, calls: number): Promise<number> {
  const [name, replies] = [
    randomUUID(),
    Array.from({ length: calls }, () => call("jot", { to: randomUUID() })),
  ];
  const script = model.script(name, ...replies, "Done.");
  const began = performance.now();
  await run(name, calls);
  assert.equal(script.results().filter((it) => it.startsWith("Sent")).length, calls);
  return performance.now() - began;
}

const median = (times: number[]) => Math.round(Number(times.sort((a, b) => a - b)[times.length >> 1]));

try {
  for (const calls of [3, 30]) {
    const [alone, woken]: [number[], number[]] = [[], []];
    for (let round = 0; round < 7; round++) {
      alone.push(await timed(chat, calls));
      woken.push(await timed(wake, calls));
    }
    console.log(`Eve, ${calls} calls: ${median(alone)} ms alone, ${median(woken)} ms as a wake`);
  }
} finally {
  await handle.shutdown();
  await host.stop();
  model.stop();
}
