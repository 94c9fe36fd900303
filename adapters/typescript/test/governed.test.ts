import assert from "node:assert/strict";
import { AsyncResource } from "node:async_hooks";
import { once } from "node:events";
import { test } from "node:test";
import { Worker } from "node:worker_threads";

import {
  ConfigError,
  currentCall,
  Denied,
  governed,
  NotDone,
  Pending,
  ungoverned,
  Unknown,
  type Wake,
} from "wakeloop";

import { ENTITY, gate, only, started, states, succeeded, until } from "./support.js";

function poster(rules: Parameters<typeof governed<{ text: string }, [], string>>[1] = {}) {
  const posts: string[] = [];
  const post = governed(({ text }: { text: string }) => `post ${posts.push(text)}`, {
    name: "post",
    ...rules,
  });
  return { post, posts };
}

test("a repeat gets the stored result in its wake, and in a later one is held until a reason", async (t) => {
  const { post, posts } = poster();
  const handle = await started(t, async ({ number }) => {
    if (number === 1) return [await post({ text: "a" }), await post({ text: "a" })].join();
    await assert.rejects(post({ text: "a" }), { name: "Denied", message: /override_reason/ });
    return post({ text: "a", override_reason: "they asked" });
  });
  assert.equal((await succeeded(handle)).output, "post 1,post 1");
  assert.equal((await succeeded(handle)).output, "post 2");
  assert.deepEqual([post.name, posts], ["post", ["a", "a"]]);
});

test("of 50 parallel calls under a cap of 7, exactly 7 run", async (t) => {
  const { post, posts } = poster({ caps: [{ limit: 7, per: "1h", acrossEntities: true }] });
  const handle = await started(t, async () => {
    await Promise.allSettled(Array.from({ length: 50 }, (_, at) => post({ text: String(at) })));
  });
  await succeeded(handle);
  assert.equal(posts.length, 7);
});

test("an effect gets bound arguments, its key and the caller's own objects", async (t) => {
  const [when, seen] = [new Date(), [] as unknown[]];
  const mail = governed(
    function mail(args: { toTeam: string; when: Date; tags: Set<string> }, extra: number) {
      seen.push(args, extra, currentCall()?.key);
    },
    { bind: { toTeam: "/teamName" } },
  );
  const handle = await started(t, async () => {
    await mail({ when, tags: new Set(["x"]) }, 5);
  });
  await succeeded(handle);
  const action = only(await handle.actions(ENTITY));
  assert.deepEqual(seen, [{ when, tags: new Set(["x"]), toTeam: "eng" }, 5, action.key]);
  assert.deepEqual(
    [action.arguments, action.bound],
    [{ when: when.toISOString(), tags: ["x"] }, { toTeam: "eng" }],
  );
});

test("only NotDone and a precondition say that nothing happened", async (t) => {
  const handle = await started(t, async (wake) => {
    const fail = (error: Error) => () => Promise.reject(error);
    await assert.rejects(wake.perform("a", {}, fail(new NotDone("closed"))), NotDone);
    await assert.rejects(
      wake.perform("b", {}, () => assert.fail(), { precondition: () => false }),
      NotDone,
    );
    await assert.rejects(wake.perform("c", {}, fail(new Error("reset"))), Unknown);
    await assert.rejects(
      wake.perform("c", {}, () => assert.fail()),
      Denied,
    );
    const inner = () => wake.perform("inner", {}, fail(new NotDone("closed")));
    await assert.rejects(wake.perform("outer", {}, inner), Unknown);
    const broken = { approval: () => Promise.reject(new Error("no idea")) };
    await assert.rejects(
      wake.perform("d", {}, () => assert.fail(), broken),
      Denied,
    );
  });
  await succeeded(handle);
  assert.deepEqual(await states(handle), [
    "not_done",
    "not_done",
    "unknown",
    "denied",
    "unknown",
    "not_done",
  ]);
});

test("an effect is aborted at its timeout, and is unknown until a person resolves it", async (t) => {
  const aborted = gate<unknown>();
  const handle = await started(t, async (wake) => {
    if (wake.number > 1) return;
    const hang = async ({ abortSignal }: { abortSignal: AbortSignal }) => {
      aborted.open(await once(abortSignal, "abort"));
    };
    await assert.rejects(wake.perform("slow", {}, hang, { timeout: "3s" }), Unknown);
  });
  await succeeded(handle);
  await aborted.opened;
  const resolved = await handle.resolve(only(await handle.unknownActions()), {
    happened: true,
    result: { a_b: 1 },
  });
  assert.deepEqual([resolved.state, resolved.result], ["done", { a_b: 1 }]);
});

test("an effect that happened is done, whatever it returned", async (t) => {
  const cycle: Record<string, unknown> = {};
  cycle.self = cycle;
  const deep: unknown = JSON.parse("[".repeat(500) + "]".repeat(500));
  const results = [cycle, deep, 2n ** 70n, "x".repeat(5e6), "😀".slice(0, 1), undefined];
  const handle = await started(t, async (wake) => {
    for (const [at, result] of results.entries())
      await wake.perform("odd", { at, text: "\0\\ud83d\ud83d" }, () => result);
    await assert.rejects(
      wake.perform("odd", cycle, () => assert.fail()),
      /must be JSON/,
    );
    await assert.rejects(
      wake.perform("odd", { big: "x".repeat(5e6) }, () => assert.fail()),
      Denied,
    );
  });
  await succeeded(handle);
  assert.deepEqual(
    await states(handle),
    results.map(() => "done"),
  );
});

test("an approved call runs once, before the next wake and without the agent", async (t) => {
  const { post, posts } = poster({ approval: ({ text }) => text.includes("@all") });
  const agent = async ({ number }: Wake) =>
    number > 1 ? "" : (await post({ text: "hi" }), post({ text: "@all" }));
  const handle = await started(t, agent, { tools: [post] });
  assert.match((await succeeded(handle)).output, /a person has been asked/);
  assert.deepEqual(posts, ["hi"]);
  const approved = await handle.approve(only(await handle.approvals()), { by: "on call" });
  assert.match(String(approved.decidedBy), /for on call/);
  await handle.finished(ENTITY, 2);
  assert.deepEqual(posts, ["hi", "@all"]);
});

test("a question is pending until it is answered", async (t) => {
  const handle = await started(t, (wake) =>
    wake.ask("Ship?").then(String, (error: unknown) => String(error instanceof Pending)),
  );
  assert.equal((await succeeded(handle)).output, "true");
  await handle.answer(only(await handle.questions()), "Yes");
  assert.match(String((await handle.finished(ENTITY, 2)).detail?.output), /Yes/);
});

test("a host can hold a wake open, and have an effect between asking and reporting", async (t) => {
  const [began, ended] = [gate<Wake>(), gate<string>()];
  const handle = await started(t, (wake) => (began.open(wake), ended.opened));
  const record = succeeded(handle);
  const wake = await began.opened;
  const permit = await wake.request("send", { to: "eng" });
  assert(permit.run);
  await permit.done("sent");
  assert.deepEqual(await wake.request("send", { to: "eng" }), { run: false, result: "sent" });
  await wake.request("send", { to: "never reported" });
  ended.open("over");
  await record;
  assert.deepEqual(await states(handle), ["done", "replayed", "unknown"]);
  await until(() => wake.abortSignal.aborted);
});

test("a call that has lost its wake, or outlived it, is denied", async (t) => {
  const { post, posts } = poster();
  const elsewhere = new AsyncResource("a pool");
  const lost = (work: () => Promise<string>) => elsewhere.runInAsyncScope(work);
  let late = () => post({ text: "unset" });
  const handle = await started(t, async (wake) => {
    await assert.rejects(
      lost(() => post({ text: "lost" })),
      /lost track of its wake/,
    );
    await lost(() => wake.active(() => post({ text: "found" })));
    await lost(() => ungoverned(() => post({ text: "ordinary" })));
    late = AsyncResource.bind(() => post({ text: "late" }));
  });
  await succeeded(handle);
  await assert.rejects(late(), /the wake is over/);
  await assert.rejects(post({ text: "between wakes" }), /lost track of its wake/);
  assert.deepEqual(await states(handle), ["done"]);
  await handle.shutdown();
  await post({ text: "no worker" });
  assert.deepEqual(posts, ["found", "ordinary", "no worker"]);
});

test("a call on a worker thread is denied", async () => {
  const code = `import(${JSON.stringify(import.meta.resolve("wakeloop"))})
    .then(({ governed }) => governed(function post() {})({}))`;
  const [error] = (await once(new Worker(code, { eval: true }), "error")) as [Error];
  assert.match(error.message, /lost track of its wake/);
});

test("an ordinary request is denied what needs approval or an entity", async () => {
  await assert.rejects(poster({ approval: true }).post({ text: "a" }), /needs approval/);
  await assert.rejects(
    governed((args: { to: string }) => args.to, { name: "mail", bind: { to: "/to" } })({}),
    Denied,
  );
});

test("a wake waits for an action that its agent did not", async (t) => {
  const { post, posts } = poster();
  const handle = await started(t, () => void post({ text: "a" }));
  await succeeded(handle);
  assert.deepEqual([posts, await states(handle)], [["a"], ["done"]]);
});

test("what can't be governed is refused", () => {
  assert.throws(() => governed(() => 1), /needs the option `name`/);
  assert.throws(() => governed(poster().post), /governed already/);
  assert.throws(() => poster({ aproval: true } as never), /there is no rule `aproval`/);
  assert.throws(
    () =>
      governed(function* late() {
        yield 1;
      }),
    ConfigError,
  );
});
