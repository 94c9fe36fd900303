/** Times a wake, beside an ordinary turn of the same gateway. Run it with `test --bench`. */

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";

import { chat, core, gateway, model, office } from "./support/site.ts";

const handle = await core.start();

async function ordinary(): Promise<void> {
  assert.match(await (await chat("Jot down the news.")).text(), /Done\./);
}

async function wake(calls: number): Promise<void> {
  const { id } = await handle.start(randomUUID(), { limits: { actionsPerWake: 100 } });
  assert.equal((await handle.finished(id, 1)).actions, calls);
}

async function timed(run: (calls: number) => Promise<void>, calls: number): Promise<number> {
  office.calls.length = 0;
  model.answer = (turn) => {
    if (office.calls.length < calls) turn.begin("jot", { text: randomUUID() });
    else turn.say("Done.");
  };
  const began = performance.now();
  await run(calls);
  assert.equal(office.calls.length, calls);
  return performance.now() - began;
}

const median = (times: number[]) => Math.round(Number(times.sort((a, b) => a - b)[times.length >> 1]));

try {
  await timed(wake, 1); // It waits for the gateway to start.
  for (const calls of [3, 30]) {
    const [alone, woken]: [number[], number[]] = [[], []];
    for (let round = 0; round < 7; round++) {
      alone.push(await timed(ordinary, calls));
      woken.push(await timed(wake, calls));
    }
    console.log(`OpenClaw, ${calls} calls: ${median(alone)} ms alone, ${median(woken)} ms as a wake`);
  }
} finally {
  await Promise.all([gateway.end(), core.process?.end()]);
  await handle.shutdown();
}
