import { setTimeout as sleep } from "node:timers/promises";

/** Node fires a longer timer at once. */
const MAX_TIMER = 2 ** 31 - 1;

export function after(ms: number, callback: () => void): NodeJS.Timeout {
  return setTimeout(callback, Math.min(Math.max(ms, 0), MAX_TIMER));
}

/** Waits that long, or until the signal. */
export async function pause(ms: number, signal: AbortSignal): Promise<void> {
  await sleep(Math.min(ms, MAX_TIMER), undefined, { signal }).catch(() => undefined);
}

/** Stops waiting for work at a deadline, and tells it to stop. */
export async function inTime<T>(ms: number, work: () => T, stop?: AbortController): Promise<Awaited<T>> {
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise<never>((_, reject) => {
    timer = after(ms, () => {
      const error = new DOMException("it ran out of time", "TimeoutError");
      reject(error);
      stop?.abort(error);
    });
  });
  try {
    return await Promise.race([work(), late]);
  } finally {
    clearTimeout(timer);
  }
}
