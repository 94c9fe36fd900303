import { setTimeout as sleep } from "node:timers/promises";

const DEADLINE_MS = 300_000;

/** Looks until it finds something. */
export async function until<T>(what: string, look: () => T | Promise<T>): Promise<NonNullable<T>> {
  const began = Date.now();
  while (Date.now() - began < DEADLINE_MS) {
    const found = await look();
    if (found) return found;
    await sleep(50);
  }
  throw new Error(`gave up waiting for ${what}`);
}
