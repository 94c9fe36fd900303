import assert from "node:assert/strict";
import { test } from "node:test";

import { KNOWN } from "../src/event.js";

import { MARKUP, OWNER, READER } from "./binary.js";
import { until } from "./loopback.js";
import { streamOf } from "./site.js";
import { follow, server, visit } from "./stage.js";

const EVENT = { version: 1, at: "2027-01-01T00:00:00Z", agent: "watcher", entity: null, wake: null };

test("a limited token goes in a header, and sees only its entities", async (t) => {
  const { site, page } = await visit(t);
  const stream = await follow(page, { token: `${READER}\r\n`, url: "/wakeloop/", keep: 2 });
  await stream.is("live");
  await server.wake("other/api");
  await server.wake("acme/api");

  const { heard, events } = await stream.finished(1);
  assert.deepEqual(new Set(heard.map(({ entity }) => entity)), new Set(["acme/api"]));
  assert.ok(heard.length > 2);
  assert.deepEqual(events, heard.slice(-2));
  const asked = site.asked.map(({ url, headers }) => [url, headers.authorization]);
  assert.deepEqual(asked, [["/wakeloop/v1/events", `Bearer ${READER}`]]);
});

test("cuts lose and repeat nothing, before the first event or within one", async (t) => {
  const [steady, { site, page }] = [await visit(t), await visit(t)];
  const [whole, cut] = [await follow(steady.page, { token: READER }), await follow(page, { token: READER })];
  await Promise.all([whole.is("live"), cut.is("live")]);

  // Only the server's bare id says where this one is, and the wake is over before it gets through again.
  site.script.push((response) => void server.wake("acme/api").then(() => response.writeHead(502).end()));
  site.cut();
  await cut.finished(1);

  const { pass } = site;
  site.pass = (chunk, response) => {
    const at = chunk.indexOf("🌙");
    if (at < 0) {
      pass(chunk, response);
      return;
    }
    response.write(chunk.subarray(0, at + 2), () => response.destroy());
    site.pass = (chunk, next) => {
      if (next !== response) pass(chunk, next);
    };
  };
  await server.wake("acme/api");

  const [expected, seen] = [await whole.finished(2), await cut.finished(2)];
  assert.deepEqual(seen.heard, expected.heard);
  assert.deepEqual([seen.status, seen.missed, seen.error], ["live", 0, null]);
  assert.ok(site.asked.length >= 4);
});

test("a silent connection is replaced, and what it swallowed arrives", async (t) => {
  const { site, page } = await visit(t);
  const stream = await follow(page, { token: READER, silenceMs: 1000 });
  await stream.is("live");
  const { pass } = site;
  site.pass = () => undefined;
  await server.wake("acme/api");
  site.pass = (chunk, response) => {
    if (!swallowing.has(response)) pass(chunk, response);
  };
  const swallowing = new Set(site.open);

  assert.equal((await stream.finished(1)).heard[0]?.type, "wake_began");
  await until(() => [...swallowing].every((response) => !site.open.has(response)));
});

test("a restart of the server gives missed, and the stream goes on", async (t) => {
  const { page } = await visit(t);
  const stream = await follow(page, { token: READER, agent: "watcher" });
  await stream.is("live");
  await server.kill();
  assert.equal((await stream.is("reconnecting")).error?.code, "unavailable");
  await server.start();
  await server.wake("acme/api");

  const { heard, missed, status } = await stream.finished(1);
  assert.deepEqual([heard[0]?.type, missed, status], ["missed", 1, "live"]);
});

test("the last subscriber closes the connection, and the next goes on from there", async (t) => {
  const { site, page } = await visit(t);
  const stream = await follow(page, { token: READER });
  await stream.is("live");
  await stream.handle.evaluate(({ stop }) => {
    stop();
  });
  await until(() => site.open.size === 0);
  await server.wake("acme/api");
  await stream.handle.evaluate(({ stream }) => void stream.subscribe(() => undefined));

  assert.equal((await stream.finished(1)).heard[0]?.type, "wake_began");
});

test("a run is read to its end, across a cut", async (t) => {
  const { site, page } = await visit(t);
  const agent = "watcher/runs";
  const runs = `/v1/agents/${encodeURIComponent(agent)}/runs`;
  const { id } = (await server.call("POST", runs, { task: "Greet me." })) as { id: string };
  const { pass } = site;
  site.pass = (chunk, response) => {
    response.end(chunk.subarray(0, chunk.indexOf("\n\n") + 2));
    site.pass = (chunk, next) => {
      if (next !== response) pass(chunk, next);
    };
  };

  const { heard } = await (await follow(page, { token: OWNER, agent, run: id })).is("ended");
  const steps = heard.flatMap((event) => (event.type === "stepped" ? [event.step] : []));
  assert.deepEqual(steps, ((await server.call("GET", `${runs}/${id}`)) as { steps: unknown }).steps);
  assert.ok(steps.some((step) => step.type === "thought" && step.text === MARKUP));
  assert.equal(heard.at(-1)?.type, "run_ended");
  assert.deepEqual(
    site.asked.map(({ headers }) => headers["last-event-id"]),
    [undefined, "0"],
  );

  site.script.push((response) => response.writeHead(204).end());
  await (await follow(page, { token: OWNER, agent, run: id })).is("ended");
});

test("an unknown type is passed over, and an unknown version ends the stream", async (t) => {
  const { site, page } = await visit(t);
  const trouble = { ...EVENT, type: "trouble", message: "kept" };
  const unknown = ["dreamt", "constructor"].map((type) => ({ ...EVENT, type }));
  site.script.push(streamOf(...unknown, trouble, { ...trouble, version: 2 }, trouble));

  const { events, error } = await (await follow(page, {})).is("failed");
  assert.deepEqual(events, [{ ...trouble, serial: 1 }]);
  assert.equal(error?.code, "version");
  assert.match(error.message, /version 2/);
  await until(() => site.open.size === 0);
});

test("a callback that throws is reported, and costs no event", async (t) => {
  const { site, page } = await visit(t);
  site.script.push(streamOf({ ...EVENT, type: "missed" }, { ...EVENT, type: "shut_down" }));
  const reported: string[] = [];
  page.on("pageerror", ({ message }) => reported.push(message));
  await page.evaluate(
    () =>
      void testing.follow({}, ({ type }) => {
        throw new Error(type);
      }),
  );

  await until(() => reported.length === 2);
  assert.deepEqual([reported, site.asked.length], [["missed", "shut_down"], 1]);
});

test("the client knows each type that the server describes", async () => {
  interface Happening {
    oneOf: { properties: { type: { enum: string[] } } }[];
  }
  const api = (await server.call("GET", "/openapi.json")) as {
    components: { schemas: { Happening: Happening } };
  };
  const described = api.components.schemas.Happening.oneOf.flatMap(({ properties }) => properties.type.enum);
  assert.deepEqual(new Set(Object.keys(KNOWN)), new Set(described));
});
