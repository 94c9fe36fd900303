import { once } from "node:events";
import type { Server } from "node:http";
import type { AddressInfo } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";

export const PATIENCE = 60_000;

/** Listens on a free port, without keeping the process alive, and gives the address. */
export async function listen(server: Server): Promise<string> {
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** Waits until `look` gives something truthy. */
export async function until<T>(look: () => T | Promise<T>): Promise<NonNullable<T>> {
  for (const deadline = Date.now() + PATIENCE; Date.now() < deadline;) {
    const found = await look();
    if (found) return found;
    await sleep(20);
  }
  throw new Error(`never came true: ${look.toString()}`);
}
