/** Starts and stops the loop with Eve's server. */

import { defineInstrumentation } from "eve/instrumentation";
import type { Handle } from "wakeloop";

import { running } from "./running.js";

/** Eve gives its own shutdown five seconds. */
const GRACE_MS = 3_000;

export function instrumentation(start: () => Promise<Handle>) {
  return defineInstrumentation({
    async setup() {
      await (await (running.handle ??= start())).resume();
    },
    async shutdown() {
      const { handle } = running;
      running.handle = undefined;
      await (await handle)?.shutdown({ graceMs: GRACE_MS });
    },
    // A model call's error counts as output. A person's chat is not looked at.
    tracePolicy: ({ principalType }) =>
      principalType === "service"
        ? { emit: true, recordInputs: false, recordOutputs: true }
        : { emit: false },
    events: {
      "model.call.settled"(event) {
        const turn = [...running.turns.values()].find(({ session }) => session === event.scope.sessionId);
        if (turn) turn.modelError = event.outcome === "failed" ? event.error : undefined;
      },
    },
  });
}
