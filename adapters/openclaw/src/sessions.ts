/** Each attempt at a wake has a session of its own, whose key ties the host's calls to it. */

import type { Gate } from "./gate.js";
import type { Session } from "./host.js";

const OURS = /^agent:[^:]+:wakeloop:/;

// OpenClaw loads several copies of a plugin, and a turn's hooks come to others than the one that began it.
const shared = globalThis as Record<symbol, Map<string, Gate> | undefined>;
export const gates = (shared[Symbol.for("wakeloop.openclaw.gates")] ??= new Map<string, Gate>());

export function sessionKeyFor(agent: string, run: string): string {
  return `agent:${agent}:wakeloop:${run}`;
}

/** Whether a wake began this session, be it long over or from before a restart. */
export function isOfAWake({ sessionKey = "" }: Session): boolean {
  return OURS.test(sessionKey);
}

export function gateOf({ sessionKey = "" }: Session): Gate | undefined {
  return gates.get(sessionKey);
}
