/** The handle's calls that read the store, and that decide what waits for a person. */

import type { Action, Entity, FollowUp, Goal, NextWake } from "../records.js";
import type { SignalRecord, Spending, Verified, WakeRecord } from "../records.js";
import { Calls } from "./calls.js";

/** The patience for a request that lasts as long as a wake, or that touches much of the store. */
export const LONG = 3_600_000;

/** Some of a history, newest first: 50 unless `limit` says otherwise, with numbers below `before`. */
export interface Page {
  limit?: number;
  before?: number;
}

/** The person for whom you decide, whom the audit trail names beside your token. */
export interface Decider {
  by?: string;
}

export class Ledger extends Calls {
  /** How an entity is doing. */
  status(entity: string): Promise<Entity> {
    return this.send("GET", ["entities", entity]);
  }

  /** The entities, by id. The `troubled` ones are those whose loops need a person. */
  entities(
    filter: { prefix?: string; troubled?: boolean; after?: string; limit?: number } = {},
  ): Promise<Entity[]> {
    return this.list(["entities"], filter.limit, filter);
  }

  /** The data of an entity's profile. */
  data(entity: string): Promise<unknown> {
    return this.client.request("GET", this.route(["entities", entity, "data"]));
  }

  /** Whether the whole agent is paused. */
  async isPaused(): Promise<boolean> {
    return (await this.send<{ paused: boolean }>("GET", [])).paused;
  }

  /** How many entities have been due for more than this long. */
  async overdue(graceSeconds = 60): Promise<number> {
    return (await this.send<{ count: number }>("GET", ["overdue"], { query: { grace: graceSeconds } })).count;
  }

  /** What an entity has spent. That of all together is counted only while there is a shared budget. */
  spending(entity?: string): Promise<Spending> {
    return this.send("GET", entity === undefined ? ["budget"] : ["entities", entity, "budget"]);
  }

  /** An entity's goals: the open ones first, by priority. */
  goals(entity: string): Promise<Goal[]> {
    return this.list(["entities", entity, "goals"]);
  }

  /** An entity's open follow-ups, the first due first. */
  followUps(entity: string): Promise<FollowUp[]> {
    return this.list(["entities", entity, "follow-ups"]);
  }

  /** An entity's next wakes, as they would come if none of them found anything. */
  upcoming(entity: string, limit = 10): Promise<NextWake[]> {
    return this.list(["entities", entity, "upcoming"], limit);
  }

  /** An entity's finished wakes, without their detail. */
  wakes(entity: string, { limit = 50, before }: Page = {}): Promise<WakeRecord[]> {
    return this.list(["entities", entity, "wakes"], limit, { after: before });
  }

  /** A finished wake, with its detail. */
  wakeRecord(entity: string, number: number): Promise<WakeRecord> {
    return this.send("GET", ["entities", entity, "wakes", number]);
  }

  /** An entity's signals, or only those that were `parked` for making wakes fail. */
  signals(
    entity: string,
    { limit = 50, before, parked }: Page & { parked?: boolean } = {},
  ): Promise<SignalRecord[]> {
    return this.list(["entities", entity, "signals"], limit, { after: before, parked });
  }

  /** An entity's audit trail. */
  actions(entity: string, { limit = 50, before }: Page = {}): Promise<Action[]> {
    return this.list(["entities", entity, "actions"], limit, { after: before });
  }

  /** An action as it stands. */
  action(action: Action | string): Promise<Action> {
    return this.send("GET", ["actions", idOf(action)]);
  }

  /** The actions that wait for approval, across entities. */
  approvals(limit?: number): Promise<Action[]> {
    return this.list(["approvals"], limit);
  }

  /** The questions that wait for an answer, across entities. */
  questions(limit?: number): Promise<Action[]> {
    return this.list(["questions"], limit);
  }

  /** The actions that may or may not have happened, across entities. */
  unknownActions(limit?: number): Promise<Action[]> {
    return this.list(["unknown-actions"], limit);
  }

  /** Says yes, and asks for a wake in which exactly these arguments run once. */
  approve(action: Action | string, { by }: Decider = {}): Promise<Action> {
    return this.#decide(action, "approve", {}, by);
  }

  /** Says no to an action or a question. */
  deny(action: Action | string, reason = "", { by }: Decider = {}): Promise<Action> {
    return this.#decide(action, "deny", { reason }, by);
  }

  /** Answers a question. */
  answer(question: Action | string, answer: string, { by }: Decider = {}): Promise<Action> {
    return this.#decide(question, "answer", { answer }, by);
  }

  /** Settles an unknown outcome. That it did not happen is refused until its timeout has passed. */
  resolve(
    action: Action | string,
    { by, ...finding }: { happened: boolean; result?: unknown } & Decider,
  ): Promise<Action> {
    return this.#decide(action, "resolve", finding, by);
  }

  /** Checks a ledger, trusting these public keys. If it does not hold, the error's code is `tampered`. */
  verify(
    entity: string,
    trust: { keys?: string[]; signedFrom?: number; keptFrom?: number } = {},
  ): Promise<Verified> {
    const query = { keys: trust.keys?.join(","), signed_from: trust.signedFrom, kept_from: trust.keptFrom };
    return this.send("GET", ["entities", entity, "verify"], { query, patience: LONG });
  }

  /** Everything that is stored about an entity. It is JSON text, since parsing would round large integers. */
  export(entity: string): Promise<string> {
    return this.client.requestText("GET", this.route(["entities", entity, "export"]), { patience: LONG });
  }

  #decide(action: Action | string, how: string, body: object, by: string | undefined): Promise<Action> {
    return this.send("POST", ["actions", idOf(action), how], { body, query: { by } });
  }
}

function idOf(action: Action | string): string {
  return typeof action === "string" ? action : action.id;
}
