/**
 * Standard wakes a second through the package, and what governing adds to a call.
 *
 * npm run bench -- STORE_URL BINARY [--seconds 15] [--entities 1000] [--concurrency 64] [--calls 1000]
 */

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";

import { governed, type Handle, proactive, type Wake } from "wakeloop";

const number = (preset: number) => ({ type: "string", default: String(preset) }) as const;
const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { seconds: number(15), entities: number(1000), concurrency: number(64), calls: number(1000) },
});
const [store, binary] = positionals;
assert(store && binary, "give the store's URL and the binary");
process.env.WAKELOOP_BIN = binary;

let [posts, changes] = [0, 0];
const post = governed<{ text: string }, [], string>(function post() {
  posts++;
  return "posted";
});

async function agent(wake: Wake): Promise<string> {
  await wake.call(post, { text: `Change ${wake.number} has landed.` });
  return "Told #eng of one change.";
}

function complete(): string {
  const goals = [{ goal: "Watch", scratchpad: `Reported everything up to change ${++changes}.` }];
  const pace = { next_wake: "suggested", next_wake_reason: "things are moving" };
  const entry = `Found change ${changes} and told #eng.`;
  return JSON.stringify({ entry, changed: true, goals, new_goals: [], ...pace });
}

async function wakes(handle: Handle): Promise<{ fewest: number; all: number }> {
  const counts = (await handle.entities()).map((entity) => entity.wakes);
  return { fewest: Math.min(...counts), all: counts.reduce((sum, count) => sum + count) };
}

async function throughput(): Promise<number> {
  posts = 0;
  const name = `bench-${randomUUID()}`;
  await using handle = await proactive(name, agent, {
    reflectWith: { name: "scripted", complete },
    goals: [{ title: "Watch", objective: "Post when something needs a human.", pinned: true }],
    cadence: ["1ms", "1h"],
    concurrency: Number(values.concurrency),
    store,
    quiet: true,
  });
  await handle.startMany(Array.from({ length: Number(values.entities) }, (_, at) => `acme/repo-${at}`));
  while ((await wakes(handle)).fewest < 6) await sleep(500);
  const [began, before] = [performance.now(), await wakes(handle)];
  await sleep(Number(values.seconds) * 1000);
  const [took, after] = [performance.now() - began, await wakes(handle)];
  await handle.shutdown();

  await using idle = await proactive(name, agent, { store, quiet: true });
  assert.equal(posts, (await wakes(idle)).all, "there should be one action for each wake");
  for (const { id } of await idle.entities({ limit: 20 })) {
    const [last] = await idle.wakes(id, { limit: 1 });
    assert.deepEqual([last?.outcome.status, last?.acted, last?.goals], ["succeeded", true, ["Watch"]]);
  }
  return ((after.all - before.all) * 1000) / took;
}

/** Milliseconds, in order, from wakes of ten calls. */
async function latency(calls: number): Promise<number[]> {
  const times: number[] = [];
  async function timed(wake: Wake): Promise<void> {
    for (let call = 0; call < 10; call++) {
      const began = performance.now();
      await post({ text: `${wake.number}.${call}` });
      times.push(performance.now() - began);
    }
  }
  const limits = { signalBurst: calls };
  await using handle = await proactive(`bench-${randomUUID()}`, timed, { store, limits, quiet: true });
  await handle.start("idle");
  while (times.length < calls) {
    assert.deepEqual((await handle.outcome(await handle.wake("idle"))).outcome, { status: "succeeded" });
  }
  return times.sort((a, b) => a - b);
}

const times = await latency(Number(values.calls));
const at = (share: number) => Number(times[Math.floor(times.length * share)]).toFixed(2);
console.log(`added to a governed call: ${at(0.5)} ms at the median, ${at(0.99)} ms at p99`);
console.log(`${(await throughput()).toFixed(0)} wakes a second`);
