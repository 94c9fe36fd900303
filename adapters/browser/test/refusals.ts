import assert from "node:assert/strict";
import { test } from "node:test";

import type { ErrorCode, Options } from "wakeloop-browser";

import { OWNER, READER } from "./binary.js";
import { until } from "./loopback.js";
import { streamOf } from "./site.js";
import { follow, server, visit } from "./stage.js";

test("a refusal or a mistake stops the stream, with its cause and without the token", async (t) => {
  const { site, page } = await visit(t);
  const cases: [Options, ErrorCode, RegExp][] = [
    [{ token: "a-wrong-secret" }, "unauthorized", /401: send a valid token/],
    [{}, "unauthorized", /401/],
    [{ token: READER, agent: "watcher/runs", run: "1" }, "forbidden", /403: this token is limited/],
    [{ token: READER, entity: "other/api" }, "not_found", /other\/api/],
    [{ token: OWNER, agent: "a&entity=b" }, "not_found", /no such agent/],
    [{ token: OWNER, url: "/elsewhere" }, "format", /not an event stream/],
    [{ token: "two\nsecret lines" }, "invalid", /`token`/],
    [{ token: " " }, "invalid", /`token`/],
    [{ url: "/wakeloop?token=secret" }, "invalid", /`url`/],
    [{ run: "1" }, "invalid", /`agent`/],
    [{ keep: -1 }, "invalid", /`keep`/],
    [{ silenceMs: Infinity }, "invalid", /`silenceMs`/],
  ];
  for (const [options, code, cause] of cases) {
    const { error } = await (await follow(page, options)).is("failed");
    assert.equal(error?.code, code, JSON.stringify(options));
    assert.match(error.message, cause);
    assert.doesNotMatch(error.message, /secret/);
  }
  await (await follow(page, null)).is("idle");
  assert.equal(site.asked.length, 5);
});

test("a stream of something else, or an endless event, is refused", async (t) => {
  const { site, page } = await visit(t);
  site.script.push(streamOf(null), (response) => {
    response.writeHead(200, { "content-type": "text/event-stream" }).write(`data: ${"x".repeat(33 << 20)}`);
  });
  for (const cause of [/not a Wakeloop event/, /longer than/]) {
    assert.match((await (await follow(page, {})).is("failed")).error?.message ?? "", cause);
  }
});

test("waits double up to a limit, and heed Retry-After", async (t) => {
  const { site, page } = await visit(t);
  // Notes each wait and skips it. The longer timer is the one for silence.
  const waits = await page.evaluateHandle(() => {
    const [waits, real] = [[] as number[], window.setTimeout.bind(window)];
    Math.random = () => 1;
    Object.assign(window, {
      setTimeout: (then: () => void, ms: number) => real(then, ms < 40_000 && waits.push(ms) ? 0 : ms),
    });
    return waits;
  });
  for (const status of [500, 502, 503, 504, 502, 502, 502])
    site.script.push((it) => it.writeHead(status).end());
  site.script.push((response) => response.writeHead(429, { "retry-after": "30" }).end());
  await (await follow(page, { token: READER })).is("live");
  site.cut();
  await until(() => site.asked.length >= 10);

  assert.deepEqual(await waits.jsonValue(), [500, 1000, 2000, 4000, 8000, 15_000, 15_000, 30_000, 500]);
});

test("a page of another origin is told why it gets nothing", async (t) => {
  const { page } = await visit(t);
  const { error } = await (await follow(page, { token: READER, url: server.url })).is("reconnecting");
  assert.match(error?.message ?? "", /another origin/);
});
