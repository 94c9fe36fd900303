/** The handle's calls that steer entities' loops. */

import { ApiError } from "../errors.js";
import { PATIENCE } from "../link/client.js";
import { keyOf, type Profile, spelledOut } from "../options.js";
import type { Entity, FollowUp, Goal, GoalEdit, NewGoal, Signal, Ticket, WakeRecord } from "../records.js";
import { Ledger, LONG } from "./ledger.js";

const MAX_STARTS = 10_000;
const SECONDS_TO_WAIT = 25;

/** Ends a wait, as `AbortSignal.timeout(ms)` does. */
export interface Abortable {
  signal?: AbortSignal;
}

export abstract class Loops extends Ledger {
  /** Sets this process working on everything in the store, as `start`, `wake` and `runForever` do. */
  abstract resume(): Promise<void>;

  /** Gives an entity a loop, or revives a stopped one. It never resets a schedule. */
  async start(entity: string, profile: Profile = {}): Promise<Entity> {
    await this.resume();
    return this.send("PUT", ["entities", entity], { body: onTheWire(profile) });
  }

  /** Starts many, with their first wakes spread. */
  async startMany(entities: readonly (string | ({ id: string } & Profile))[]): Promise<void> {
    const starts = entities
      .map((entity) => (typeof entity === "string" ? { id: entity } : entity))
      .map(({ id, ...profile }) => ({ id, profile: onTheWire(profile) }));
    await this.resume();
    while (starts.length > 0) {
      await this.send("POST", ["entities"], {
        body: { entities: starts.splice(0, MAX_STARTS) },
        patience: 120_000,
      });
    }
  }

  /** Changes an entity's profile, without starting it. */
  edit(entity: string, profile: Profile): Promise<Entity> {
    return this.send("PATCH", ["entities", entity], { body: onTheWire(profile) });
  }

  /** Ends an entity's loop. A wake that is underway finishes. */
  stop(entity: string): Promise<Entity> {
    return this.send("POST", ["entities", entity, "stop"]);
  }

  /** Deletes everything that is stored about an entity. */
  forget(entity: string): Promise<void> {
    return this.send("DELETE", ["entities", entity], { patience: LONG, repeatable: false });
  }

  /** Stops an entity's actions, even in a wake that is underway, and skips its wakes. */
  pause(entity: string): Promise<Entity> {
    return this.send("POST", ["entities", entity, "pause"]);
  }

  /** Ends an entity's own pause. */
  unpause(entity: string): Promise<Entity> {
    return this.send("POST", ["entities", entity, "unpause"]);
  }

  /** Pauses the whole agent, in every process. */
  async pauseAll(): Promise<void> {
    await this.send("POST", ["pause"]);
  }

  /** Ends the agent's pause. */
  async unpauseAll(): Promise<void> {
    await this.send("POST", ["unpause"]);
  }

  /** Asks for a wake. A signal is stored before this returns. */
  async wake(entity: string, signal?: Signal): Promise<Ticket> {
    await this.resume();
    if (!signal) return this.send("POST", ["entities", entity, "wake"]);
    return this.send("POST", ["entities", entity, "signals"], {
      body: signal,
      repeatable: signal.id != null,
    });
  }

  /** Puts parked signals back in the inbox, and says how many there were. */
  async retryParked(entity: string): Promise<number> {
    return (await this.send<{ count: number }>("POST", ["entities", entity, "signals", "retry"])).count;
  }

  /** Waits for the wake that answers a ticket. */
  outcome({ entity, wake, signal }: Ticket, until: Abortable = {}): Promise<WakeRecord> {
    return this.#awaitWake([entity, "outcome"], { wake, signal }, until);
  }

  /** Waits for an entity's wake of this number. */
  finished(entity: string, number: number, until: Abortable = {}): Promise<WakeRecord> {
    return this.#awaitWake([entity, "wakes", number], {}, until);
  }

  /** Runs a wake that performs no action and changes nothing. Its model calls are real. */
  async preview(entity: string): Promise<WakeRecord> {
    await this.resume();
    return this.send("POST", ["entities", entity, "preview"], { patience: LONG, repeatable: false });
  }

  /** Adds a goal, unless its key is taken. With `wake`, a new goal asks for one. */
  async addGoal(entity: string, goal: NewGoal, { wake = false } = {}): Promise<Goal> {
    if (wake) await this.resume();
    return this.send("POST", ["entities", entity, "goals"], { body: { ...goal, wake } });
  }

  /** Changes a goal, pinned or not. A wake that is underway does not undo it. */
  updateGoal(entity: string, goal: Goal | string, edit: GoalEdit & { pinned?: boolean }): Promise<Goal> {
    return this.send("PATCH", ["entities", entity, "goals", keyOf(goal)], { body: edit });
  }

  /** Marks a goal as completed. */
  completeGoal(entity: string, goal: Goal | string): Promise<Goal> {
    return this.updateGoal(entity, goal, { status: "completed" });
  }

  /** Records a promise, for which the entity will wake. */
  addFollowUp(entity: string, promise: string, due: Date, goal?: Goal | string): Promise<FollowUp> {
    const body = { promise, due, goal: goal && keyOf(goal) };
    return this.send("POST", ["entities", entity, "follow-ups"], { body });
  }

  /** Closes a follow-up. */
  closeFollowUp(entity: string, number: number): Promise<FollowUp> {
    return this.send("DELETE", ["entities", entity, "follow-ups", number], { repeatable: false });
  }

  async #awaitWake(
    segments: (string | number)[],
    which: Record<string, number | null>,
    { signal }: Abortable,
  ): Promise<WakeRecord> {
    const [query, patience] = [{ ...which, wait: SECONDS_TO_WAIT }, SECONDS_TO_WAIT * 1000 + PATIENCE];
    for (;;) {
      try {
        return await this.send("GET", ["entities", ...segments], { query, patience, signal });
      } catch (error) {
        if (!(error instanceof ApiError && error.code === "not_finished")) throw error;
      }
    }
  }
}

function onTheWire({ cadence, budgets, ...rest }: Profile): object {
  const periods = budgets && budgets.map(({ per, ...amounts }) => ({ period: per, ...amounts }));
  return { ...rest, cadence: spelledOut(cadence), budgets: periods };
}
