/** What Eve's bundles must agree on. It loads a module once for instrumentation, and again for the rest. */

import type { SessionContext } from "eve/context";
import type { Handle } from "wakeloop";

import type { Turn } from "./turn.js";

type Session = SessionContext["session"];
type Auth = NonNullable<Session["auth"]["current"]>;

interface Running {
  handle?: Promise<Handle>;
  /** Whether Eve has loaded an `agent.ts` that has our approval policy. */
  hasPolicy: boolean;
  /** The wakes that are underway, by the id that their sessions carry. */
  turns: Map<string, Turn>;
}

const AUTHENTICATOR = "wakeloop";
const globals = globalThis as Record<symbol, Running | undefined>;

export const running: Running = (globals[Symbol.for("wakeloop.eve")] ??= {
  hasPolicy: false,
  turns: new Map(),
});

/** The caller of a wake's turn. Eve stores it with the session, and hands it on to subagents. */
export function callerOf(turn: Turn): Auth {
  return {
    authenticator: AUTHENTICATOR,
    principalType: "service",
    principalId: turn.wake.entity,
    attributes: { turn: turn.id },
  };
}

/** The wake that a session works for, which may be over, as after a restart. A person's chat has none. */
export function turnOf({ auth }: Pick<Session, "auth">): Turn | "over" | undefined {
  if (auth.current?.authenticator !== AUTHENTICATOR) return undefined;
  const turn = running.turns.get(String(auth.current.attributes.turn));
  return turn && !turn.wake.isOver ? turn : "over";
}
