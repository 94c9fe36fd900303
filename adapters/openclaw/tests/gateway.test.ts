/** One real gateway serves all of these, in order. Each has an entity of its own. */

import assert from "node:assert/strict";
import { after, before, beforeEach, test } from "node:test";

import type { Handle, Profile } from "wakeloop";

import type { Turn } from "./support/model.ts";
import { core, gateway, gatewayLog, model, office, telegram } from "./support/site.ts";
import { until } from "./support/waiting.ts";

let handle: Handle;

// The gateway is up first, as it may be after a reboot.
before(async () => {
  await until("the plugin to miss the core", () => gatewayLog().includes("Wakeloop could not start"));
  handle = await core.start();
});

beforeEach(() => {
  [office.calls.length, telegram.sent.length, office.delay] = [0, 0, undefined];
});

after(async () => {
  await Promise.all([gateway.end(), core.process?.end()]);
  await handle.shutdown();
});

async function begin(entity: string, profile?: Profile): Promise<Turn> {
  await handle.start(entity, profile);
  return model.turn();
}

async function end(turn: Turn, entity: string, number = 1) {
  turn.say("That is all.");
  const record = await handle.finished(entity, number);
  assert.deepEqual(record.outcome, { status: "succeeded" });
  return record;
}

async function audit(entity: string): Promise<string[]> {
  return (await handle.actions(entity)).map(({ kind, state }) => `${kind} ${state}`).reverse();
}

const send = (message: string) => ({ action: "send", channel: "telegram", target: "42", message });

test("a governed tool runs once, and its denial reaches the model", async () => {
  const turn = await begin("poster");
  assert.match(await turn.call("post", { text: "one" }), /post went through/);
  assert.match(await turn.call("post", { text: "one" }), /on record.*post went through/);
  await turn.call("post", { text: "two" });
  assert.match(await turn.call("post", { text: "three" }), /Not done/);
  await end(turn, "poster");
  assert.deepEqual(office.got("/post"), [{ text: "one" }, { text: "two" }]);
  assert.deepEqual(await audit("poster"), ["post done", "post replayed", "post done", "post denied"]);
});

test("the ledger has the turn's output, calls and tokens", async () => {
  const turn = await begin("talker");
  await turn.call("post", { text: "hello" });
  const { entry, usage } = await end(turn, "talker");
  assert.equal(entry, "That is all.");
  assert.deepEqual(usage, { input: 200, output: 20, cached: 80 });
  const moves = (await handle.wakeRecord("talker", 1)).detail?.moves.filter((it) => it.type !== "replied");
  assert.deepEqual(moves, [
    {
      type: "called",
      tool: "post",
      arguments: '{"text":"hello"}',
      result: "post went through",
      failed: false,
    },
  ]);
});

test("a turn may end in silence", async () => {
  (await begin("quiet")).say("NO_REPLY");
  assert.deepEqual((await handle.finished("quiet", 1)).outcome, { status: "succeeded" });
});

test("a repeat is held until the model gives a reason, which the tool is not shown", async () => {
  const first = await begin("repeater");
  await first.call("post", { text: "news" });
  await first.call("message", send("news"));
  await end(first, "repeater");
  await handle.wake("repeater");
  const second = await model.turn();
  for (const [tool, args] of [
    ["post", { text: "news" }],
    ["message", send("news")],
  ] as const) {
    assert.match(await second.call(tool, args), /override_reason/);
    await second.call(tool, { ...args, override_reason: "It was missed." });
  }
  await end(second, "repeater", 2);
  assert.deepEqual(office.got("/post"), [{ text: "news" }, { text: "news" }]);
  assert.deepEqual(telegram.sent, ["news", "news"]);
});

test("a tool that fails leaves its action unknown, and is not run again", async () => {
  const turn = await begin("breaker");
  assert.match(await turn.call("post", { text: "break" }), /answered 500/);
  await turn.call("post", { text: "break" });
  await end(turn, "breaker");
  assert.equal(office.got("/post").length, 1);
  assert.deepEqual(await audit("breaker"), ["post unknown", "post denied"]);
});

test("an approved call runs in the next wake, with its bound argument", async () => {
  const first = await begin("refunder", { data: { account: "ours" } });
  assert.match(await first.call("refund", { text: "order 7", account: "theirs" }), /pending/);
  await end(first, "refunder");
  assert.deepEqual(office.got("/refund"), []);
  const [request] = await handle.approvals();
  assert.ok(request);
  await handle.approve(request);
  const second = await model.turn();
  assert.match(second.prompt, /order 7/);
  assert.match(await second.call("refund", { text: "order 7" }), /refund went through/);
  await end(second, "refunder", 2);
  assert.deepEqual(office.got("/refund"), [{ text: "order 7", account: "ours" }]);
});

test("messages are actions, counted once and under one cap, whichever tool sends them", async () => {
  const turn = await begin("messenger");
  await turn.call("message", send("by the host's tool"));
  assert.match(await turn.call("notify", { text: "by a plugin" }), /sent/);
  assert.match(await turn.call("notify", { text: "past the cap" }), /suppressed/);
  assert.match(await turn.call("message", send("past the cap too")), /Not done/);
  await end(turn, "messenger");
  assert.deepEqual(telegram.sent, ["by the host's tool", "by a plugin"]);
  assert.deepEqual(await audit("messenger"), [
    "message done",
    "message done",
    "message denied",
    "message denied",
  ]);
});

test("a dry run has no effects", async () => {
  const turn = await begin("rehearser", { dryRun: true });
  await turn.call("post", { text: "a post" });
  await turn.call("notify", { text: "a message" });
  await end(turn, "rehearser");
  assert.deepEqual([office.got("/post"), telegram.sent], [[], []]);
  assert.deepEqual(await audit("rehearser"), ["post dry_run", "message dry_run"]);
});

test("a wake can't hand work to a session outside its envelope", async () => {
  const turn = await begin("delegator");
  assert.match(
    await turn.call("sessions_spawn", { task: "Post for me." }),
    /a wake can't use sessions_spawn/,
  );
  await end(turn, "delegator");
});

test("the model keeps goals, with no more than a model's rights", async () => {
  const first = await begin("planner");
  assert.match(await first.call("complete_goal", { key: "Watch" }), /pinned/);
  assert.match(await first.call("complete_goal", { key: "Watch" }), /pinned/);
  assert.equal(await first.call("add_goal", { title: "Chase", objective: "Until it is closed." }), "Added.");
  assert.equal(await first.call("note_goal", { key: "Chase", scratchpad: "Asked on Monday." }), "Noted.");
  assert.match(await first.call("note_goal", { key: "Nothing", scratchpad: "Lost." }), /Nothing/);
  assert.match(await first.call("list_goals"), /Asked on Monday/);
  await end(first, "planner");
  await handle.wake("planner");
  const second = await model.turn();
  assert.match(second.prompt, /Asked on Monday/);
  assert.equal(await second.call("complete_goal", { key: "Chase" }), "Completed.");
  await end(second, "planner", 2);
  const goals = (await handle.goals("planner")).map(({ key, status }) => `${key} ${status}`);
  assert.deepEqual(goals.sort(), ["Chase completed", "Watch active"]);
});

test("set_cadence sets the next wake, within the window", async () => {
  for (const [entity, wait, hours] of [
    ["pacer", "3h", 3],
    ["hurrier", "1s", 1],
  ] as const) {
    const turn = await begin(entity);
    assert.match(await turn.call("set_cadence", { wait: "soonish", reason: "why not" }), /error/);
    await turn.call("set_cadence", { wait: wait, reason: "the release" });
    const { next, finishedAt } = await end(turn, entity);
    assert.equal(Math.round((Number(next?.at) - Number(finishedAt)) / 3_600_000), hours);
  }
});

test("a person's chat works during a wake, outside its envelope and without its tools", async () => {
  const wake = await begin("bystander");
  telegram.receive("Please post three times.");
  const chat = await model.turn();
  assert.match(chat.prompt, /Please post three times/);
  assert.deepEqual([wake.tools.includes("set_cadence"), chat.tools.includes("set_cadence")], [true, false]);
  for (const text of ["a", "b", "c"]) await chat.call("post", { text });
  assert.match(await chat.call("refund", { text: "order 8" }), /needs an approval/);
  chat.say("Posted.");
  await until("the reply", () => telegram.sent.includes("Posted."));
  await end(wake, "bystander");
  assert.deepEqual([office.got("/post").length, office.got("/refund").length], [3, 0]);
  assert.deepEqual(await audit("bystander"), []);
});

test("a long Retry-After is a later wake, and not a sleep inside the turn", async () => {
  const turn = await begin("limited");
  await turn.call("list_goals");
  turn.refuse(429, "Rate limit reached", { "retry-after": "7200" });
  const { outcome, next, finishedAt, usage } = await handle.finished("limited", 1);
  assert.equal(outcome.status === "failed" && outcome.cause, "rate_limited");
  assert.ok(Number(next?.at) - Number(finishedAt) >= 7_200_000);
  assert.equal(usage.output, 10);
});

test("a turn that gets over a model's error succeeds", async () => {
  (await begin("hiccup")).refuse(503, "Service unavailable");
  await end(await model.turn(), "hiccup");
});

test("a tool that outlives its wake sends nothing", async () => {
  const turn = await begin("dawdler", { limits: { timeout: "20s" } });
  const timedOut = (office.delay = handle.finished("dawdler", 1));
  turn.begin("notify", { text: "too late" });
  const { outcome } = await timedOut;
  assert.equal(outcome.status === "failed" && outcome.cause, "timeout");
  assert.deepEqual(await until("the tool", () => office.got("/notified")[0]), { status: "suppressed" });
  assert.deepEqual(telegram.sent, []);
});

test("with the core frozen, nothing acts", async () => {
  const turn = await begin("frozen");
  core.process?.signal("SIGSTOP");
  assert.match(await turn.call("notify", { text: "unheard" }), /suppressed/);
  assert.match(await turn.call("post", { text: "unheard" }), /Not done/);
  core.process?.signal("SIGCONT");
  await end(turn, "frozen");
  assert.deepEqual([office.got("/post"), telegram.sent], [[], []]);
  assert.deepEqual(
    (await audit("frozen")).filter((it) => !it.endsWith("not_done")),
    [],
  );
});

test("with the core down, nothing acts, and the wake goes on when it is back", async () => {
  const turn = await begin("orphan", { limits: { lease: "20s" } });
  await core.process?.end("SIGKILL");
  assert.match(await turn.call("notify", { text: "unheard" }), /suppressed/);
  assert.match(await turn.call("post", { text: "unheard" }), /Not done/);
  assert.deepEqual([office.got("/post"), telegram.sent], [[], []]);
  await (await core.start()).shutdown();
  const again = await model.turn();
  assert.match(await again.call("post", { text: "heard" }), /post went through/);
  assert.equal((await end(again, "orphan")).attempts, 2);
  assert.equal(model.waiting.length, 0);
});

// Last, since the host then stops using the key for a while.
test("a bad key fails the wake as the account's fault, and so does the host's cooldown", async () => {
  (await begin("locked-out")).refuse(401, "Incorrect API key provided");
  await handle.finished("locked-out", 1);
  await handle.start("cooled");
  for (const entity of ["locked-out", "cooled"]) {
    const { outcome } = await handle.finished(entity, 1);
    assert.equal(outcome.status === "failed" && outcome.cause, "account");
  }
});
