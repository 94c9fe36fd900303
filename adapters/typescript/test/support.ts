import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import type { TestContext } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { type Agent, binary, type Handle, type Options, proactive, type Server, type Signal } from "wakeloop";

export const ENTITY = "acme/api";
export const GOAL = { title: "Watch", objective: "Post when something needs a person.", pinned: true };

const root = mkdtempSync(join(tmpdir(), "wakeloop-"));
process.on("exit", () => {
  rmSync(root, { recursive: true, force: true, maxRetries: 3 });
});

export function folder(): string {
  return mkdtempSync(join(root, "test-"));
}

export function newStore(): string {
  return `sqlite://${folder()}/wakeloop.db`;
}

/** A handle whose entity has started, and wakes only when it is asked to. */
export async function started(t: TestContext, agent: Agent, options: Options = {}): Promise<Handle> {
  const limits = { signalBurst: 100, ...options.limits };
  const handle = await proactive("test", agent, {
    store: newStore(),
    quiet: true,
    goals: [GOAL],
    ...options,
    limits,
  });
  t.after(() => handle.shutdown({ graceMs: 0 }));
  await handle.start(ENTITY, { data: { owner_name: "acme", teamName: "eng" } });
  return handle;
}

/** The record of one more wake. */
export async function woken(handle: Handle, signal?: Signal) {
  const { detail, ...record } = await handle.outcome(await handle.wake(ENTITY, signal));
  assert(detail);
  return { ...record, ...detail };
}

export async function succeeded(handle: Handle, signal?: Signal) {
  const record = await woken(handle, signal);
  assert.deepEqual(record.outcome, { status: "succeeded" });
  return record;
}

export async function failure(handle: Handle) {
  const { outcome, next } = await woken(handle);
  assert(outcome.status === "failed", outcome.status);
  return { ...outcome, next };
}

/** The states of the entity's actions, oldest first. */
export async function states(handle: Handle): Promise<string[]> {
  return (await handle.actions(ENTITY)).map(({ state }) => state).reverse();
}

export function only<T>(items: readonly T[]): T {
  assert.equal(items.length, 1);
  return items[0] as T;
}

export async function until(condition: () => unknown): Promise<void> {
  const deadline = Date.now() + 60_000;
  while (!(await condition())) {
    assert(Date.now() < deadline, `it never came true: ${condition.toString()}`);
    await sleep(20);
  }
}

/** A promise that the test settles. */
export function gate<T = void>() {
  let open!: (value: T) => void;
  const opened = new Promise<T>((resolve) => {
    open = resolve;
  });
  return { open, opened };
}

/** A server that is not the package's own. */
export async function server(
  t: TestContext,
  keys: object = {},
): Promise<Server & { kill(): Promise<unknown> }> {
  const child = spawn(binary(), ["embed", "--quiet"], { stdio: ["pipe", "pipe", "inherit"] });
  const ended = once(child, "exit");
  const kill = () => (child.kill("SIGKILL"), ended);
  t.after(kill);
  child.stdin.write(`${JSON.stringify({ name: "test", store: newStore(), ...keys })}\n`);
  const [line] = (await once(createInterface(child.stdout), "line")) as [string];
  return { ...(JSON.parse(line) as Server), kill };
}
