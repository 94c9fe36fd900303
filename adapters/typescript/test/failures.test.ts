import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { test } from "node:test";

import { proactive, RateLimited, type Wake } from "wakeloop";

import {
  ENTITY,
  failure,
  gate,
  newStore,
  only,
  server,
  started,
  succeeded,
  until,
  woken,
} from "./support.js";

test("an embedded server that dies is started again, and nothing is repeated", async (t) => {
  t.mock.method(console, "warn", () => undefined);
  let posts = 0;
  const agent = async (wake: Wake) => {
    await wake.perform("post", {}, () => ++posts);
    if (wake.attempt > 1) return;
    const children = execFileSync("pgrep", ["-P", String(process.pid), "wakeloop"], { encoding: "utf8" });
    process.kill(Number(only(children.trim().split("\n"))), "SIGKILL");
    await once(wake.abortSignal, "abort");
  };
  const handle = await started(t, agent, { limits: { lease: "4s" } });
  const events = await handle.events();
  assert.deepEqual([(await succeeded(handle)).attempts, posts], [2, 1]);
  const types = [];
  for await (const { type } of events) if (types.push(type) && type === "wake_finished") break;
  assert(types.includes("missed"), types.join());
});

test("a governed call is denied when the server can't be reached", async (t) => {
  t.mock.method(console, "warn", () => undefined);
  const [running, began] = [await server(t), gate<Wake>()];
  const agent = async (wake: Wake) => {
    began.open(wake);
    await once(wake.abortSignal, "abort");
  };
  const handle = await proactive("test", agent, { url: running.url, token: running.token });
  t.after(() => handle.shutdown({ graceMs: 0 }));
  await handle.start(ENTITY);
  await handle.wake(ENTITY);
  const wake = await began.opened;
  await running.kill();
  await assert.rejects(
    wake.perform("post", {}, () => assert.fail()),
    { name: "Denied", message: /no answer/ },
  );
});

test("an agent that blocks the event loop for longer than the lease keeps its wake", async (t) => {
  const agent = async (wake: Wake) => {
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 7_000);
    await wake.perform("post", {}, () => "posted");
  };
  const handle = await started(t, agent, { limits: { lease: "4s" } });
  assert.equal((await succeeded(handle)).attempts, 1);
});

test("an agent that hangs is aborted, and the next wake runs", async (t) => {
  const wakes: Wake[] = [];
  const agent = (wake: Wake) => (wakes.push(wake) > 1 ? "back" : new Promise<never>(() => undefined));
  const handle = await started(t, agent, { limits: { timeout: "2s" }, concurrency: 1 });
  assert.equal((await failure(handle)).cause, "timeout");
  await until(() => wakes[0]?.abortSignal.aborted);
  assert.equal((await succeeded(handle)).output, "back");
});

test("shutting down lets a wake finish, or hands it to the next worker", async (t) => {
  const [store, wakes, finish] = [newStore(), [] as Wake[], gate<string>()];
  const agent = (wake: Wake) => (wakes.push(wake), finish.opened);
  const hurried = await started(t, agent, { store });
  await hurried.wake(ENTITY);
  await until(() => wakes.length === 1);
  await hurried.shutdown({ graceMs: 0 });
  assert(wakes[0]?.isOver);
  await assert.rejects(hurried.status(ENTITY), /shut down/);

  const patient = await started(t, agent, { store });
  await until(() => wakes.length === 2);
  const ended = Promise.all([patient.runForever(), patient.shutdown()]);
  setTimeout(finish.open, 200, "finished");
  await ended;
  const idle = await started(t, () => assert.fail(), { store });
  assert.equal((await idle.wakeRecord(ENTITY, 1)).detail?.output, "finished");
});

test("errors are sorted by their cause, and hold no secret", async (t) => {
  process.env.TEST_API_KEY = "sk-0123456789";
  let thrown: unknown;
  const handle = await started(t, () => {
    throw thrown;
  });
  const cause = async (error: unknown) => ((thrown = error), (await failure(handle)).cause);
  assert.equal(await cause(null), "error");
  assert.equal(await cause(new Error("wrapped", { cause: { status: 401 } })), "account");
  assert.equal(await cause({ message: "down", response: { status: 503 } }), "outage");

  thrown = new Error("sk-0123456789 was refused by https://user:pw@hooks.example.com/T0/B0?x=1");
  assert.equal((await failure(handle)).error, "[secret] was refused by https://hooks.example.com");
  thrown = new RateLimited("slow down", 3 * 86_400);
  const { next, finishedAt } = await woken(handle);
  assert(Number(next?.at) - Number(finishedAt) > 2 * 86_400_000);
});

test("a wake whose moves are refused ends at once", async (t) => {
  const handle = await started(t, (wake) => {
    wake.record({ type: "replied", model: "m", usage: { input: 1e30, output: 1, cached: 0 } });
  });
  assert.match((await failure(handle)).error, /refused/);
});
