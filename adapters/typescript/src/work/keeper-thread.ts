/** The keeper's thread. It polls in the worker's place, whose jobs are sent again when it is back. */

import { setTimeout as sleep } from "node:timers/promises";
import { once } from "node:events";
import { parentPort, workerData } from "node:worker_threads";

import { Client } from "../link/client.js";
import type { Post, Watch } from "./keeper.js";
import type { Work } from "./worker.js";

if (!parentPort) throw new Error("this runs only as the keeper's thread");
const { route, poll, beats } = workerData as Post;
let [watch] = (await once(parentPort, "message")) as [Watch];
const client = new Client(watch.address);
parentPort.on("message", (next: Watch) => (client.address = (watch = next).address));

for (let [last, isWorthKeeping] = [-1, true]; ;) {
  await sleep(watch.leaseMs / 6);
  const beat = Atomics.load(beats, 0);
  if (beat !== last) [last, isWorthKeeping] = [beat, true];
  else if (isWorthKeeping) isWorthKeeping = await renew();
}

/** Once its jobs have timed out, a worker that hangs is left to be lost. */
async function renew(): Promise<boolean> {
  try {
    const work = await client.request("POST", route, { body: poll, patience: watch.leaseMs / 2 });
    return !(work as Work).drained;
  } catch {
    return true;
  }
}
