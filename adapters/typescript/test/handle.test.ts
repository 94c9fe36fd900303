import assert from "node:assert/strict";
import { test } from "node:test";
import { inspect } from "node:util";

import { ApiError, connect, type Look, type Options, proactive, type Wake } from "wakeloop";

import { ENTITY, failure, gate, newStore, only, server, started, states, succeeded } from "./support.js";

test("a wake has its signals and data as they were written, and its notes reach the next", async (t) => {
  const [payload, wakes] = [{ snake_case: { camelCase: 1, at: "noon" } }, [] as Wake[]];
  const handle = await started(t, async (wake) => {
    if (wakes.push(wake) > 1) return "";
    wake.addGoal({ title: "Chase #7", objective: "Until it is closed.", doneWhen: "It is closed." });
    await wake.flush();
    assert.equal(wake.goals.length, 2);
    wake.note("Watch", "Red since Monday.");
    wake.note("Chase #7", "Asked once.");
    wake.promise("Look again", new Date("2099-01-31T09:00:00Z"));
    wake.nextIn("2h", "the release is at noon");
    return { text: "Noted.", changed: false };
  });
  const first = await succeeded(handle, { kind: "push", payload, id: "1" });
  assert.deepEqual(
    [first.output, first.changed, first.next?.reason],
    ["Noted.", false, "the release is at noon"],
  );
  assert.deepEqual(
    [wakes[0]?.signals[0]?.payload, wakes[0]?.data],
    [payload, { owner_name: "acme", teamName: "eng" }],
  );
  assert.match((await succeeded(handle)).report, /Red since Monday[^]*Asked once/);
  assert.deepEqual(only(await handle.followUps(ENTITY)).due, new Date("2099-01-31T09:00:00Z"));
  assert((await handle.wake(ENTITY, { kind: "push", id: "1" })).duplicate);
  assert.deepEqual(only(await handle.signals(ENTITY)).payload, payload);
  assert.doesNotMatch(inspect([wakes[0], handle], { depth: 9 }), /owner_name|token|credential/);
});

test("a malformed change fails its wake, and says why", async (t) => {
  const handle = await started(t, (wake) => {
    wake.nextIn("soonish", "no reason");
  });
  assert.match((await failure(handle)).error, /soonish/);
});

test("moves are seen live, and however many there are, all are charged", async (t) => {
  const seen = gate();
  const agent = async (wake: Wake) => {
    wake.record({ type: "said", text: "Looking." });
    await seen.opened;
    for (let at = 0; at < 130; at++)
      wake.record({ type: "replied", model: "m", usage: { input: 2, output: 1 } });
  };
  const handle = await started(t, agent, { prices: [{ model: "m", input: 1e6, output: 0 }] });
  const events = await handle.events(ENTITY);
  const record = succeeded(handle);
  for await (const event of events) if (event.type === "moved" && event.step.type === "said") break;
  seen.open();
  assert.equal((await record).cost, 260);
  assert.deepEqual((await handle.spending(ENTITY)).day, { wakes: 1, tokens: 390, money: 260 });
});

test("a source's cursor comes back, and its news reaches the wake", async (t) => {
  const cursors: unknown[] = [];
  const look = ({ cursor }: Look) => ({ cursor: { last_id: cursors.push(cursor) }, news: { newItem: 1 } });
  const handle = await started(t, ({ seen }) => JSON.stringify(seen), {
    sources: { my_inbox: { look, timeout: "30s" } },
  });
  assert.equal((await succeeded(handle)).output, '{"my_inbox":{"newItem":1}}');
  await succeeded(handle);
  assert.deepEqual(cursors, [null, { last_id: 1 }]);
});

test("the server's tools are called through the wake", async (t) => {
  const parameters = { type: "object", properties: { someText: { type: "string" } } };
  const serverTools = [{ name: "echo", description: "Echo.", command: ["cat"], readOnly: true, parameters }];
  const agent = async (wake: Wake) => {
    assert.deepEqual(only(wake.serverTools).parameters.properties, parameters.properties);
    return wake.call("echo", { someText: "hi" });
  };
  assert.equal((await succeeded(await started(t, agent, { serverTools }))).output, '{"someText":"hi"}');
});

test("the handle steers entities and reads their ledgers", async (t) => {
  const handle = await started(t, async (wake) => {
    await wake.perform("post", {}, () => "posted");
  });
  assert.equal((await handle.preview(ENTITY)).trigger, "preview");
  await succeeded(handle);
  assert.deepEqual(await states(handle), ["dry_run", "done"]);
  assert.equal(only(await handle.wakes(ENTITY, { before: 2 })).number, 1);
  assert((await handle.wakeRecord(ENTITY, 2)).finishedAt instanceof Date);
  assert.equal((await handle.verify(ENTITY)).wakes, 2);
  assert.match(await handle.export(ENTITY), /"posted"/);
  assert.equal((await handle.upcoming(ENTITY, 3)).length, 3);

  const goal = await handle.addGoal(ENTITY, { title: "Ship / soon?", objective: "Ship." });
  assert.equal((await handle.updateGoal(ENTITY, goal, { doneWhen: "Shipped." })).doneWhen, "Shipped.");
  assert.equal((await handle.completeGoal(ENTITY, goal)).status, "completed");
  assert.equal((await handle.goals(ENTITY)).length, 2);
  const followUp = await handle.addFollowUp(ENTITY, "Look", new Date("2099-01-01"), "Watch");
  assert.equal((await handle.closeFollowUp(ENTITY, followUp.number)).goal, "Watch");

  const edited = await handle.edit(ENTITY, { cadence: ["1h", "2h"], budgets: [{ per: "day", wakes: 9 }] });
  assert.deepEqual(edited.cadence, { minSeconds: 3600, maxSeconds: 7200 });
  assert.equal((await handle.edit(ENTITY, { cadence: null })).cadence, null);
  assert.deepEqual(await handle.data(ENTITY), { owner_name: "acme", teamName: "eng" });
  assert.deepEqual(
    [(await handle.pause(ENTITY)).paused, (await handle.unpause(ENTITY)).paused],
    [true, false],
  );
  await handle.pauseAll();
  assert(await handle.isPaused());
  await handle.unpauseAll();
  assert.deepEqual(
    [await handle.isPaused(), await handle.overdue(), await handle.retryParked(ENTITY)],
    [false, 0, 0],
  );

  await handle.startMany([
    ...Array.from({ length: 1_001 }, (_, at) => `many ${at}`),
    { id: "é?#", dryRun: true },
  ]);
  assert.equal((await handle.entities({ prefix: "many " })).length, 1_001);
  assert((await handle.status("é?#")).dryRun);
  const never = handle.finished(ENTITY, 3, { signal: AbortSignal.timeout(50) });
  await assert.rejects(never, { name: "TimeoutError" });
  assert.equal((await handle.stop(ENTITY)).state, "stopped");
  await handle.forget(ENTITY);
  await assert.rejects(handle.status(ENTITY), { name: "ApiError", code: "not_found" });
  assert((await fetch(handle.dashboardLink())).ok);
});

test("a worker and a controller share a server that holds the policy", async (t) => {
  const { url, token } = await server(t);
  await using control = await connect("test", { url: `${url}/`, token: `${token}\n` });
  await control.start(ENTITY);
  await using worker = await proactive("test", () => "here", { url, token });
  await worker.resume();
  assert.equal((await succeeded(control)).output, "here");
  await assert.rejects(connect("test", { url, token: "wrong" }), ApiError);
  await assert.rejects(
    proactive("test", () => "", { url, token, cadence: ["1h", "2h"] }),
    /leave out: cadence/,
  );
});

test("a wrong option is refused, and named", async () => {
  const refuses = (options: object, message: RegExp) =>
    assert.rejects(
      proactive("test", () => "", { store: newStore(), ...(options as Options) }),
      { name: "ConfigError", message },
    );
  await refuses({ cadance: ["1h", "2h"] }, /cadance/);
  await refuses({ cadence: ["soon", "2h"] }, /soon/);
  await refuses({ concurrency: 0 }, /concurrency/);
  await refuses(
    {
      tools: [
        function post() {
          return 1;
        },
      ],
    },
    /post is not one/,
  );
  await refuses({ reflectWith: {} }, /reflectWith/);
  await assert.rejects(connect("test", { url: "localhost:1", token: "t" }), /must look like/);
});
