import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { test } from "node:test";

import { createServer } from "vite";

import { Binary, OWNER } from "./binary.js";
import { tab } from "./stage.js";

test("the example shows wakes through its dev proxy, on the dashboard's session", async (t) => {
  const file = (await readFile("example/wakeloop.toml", "utf8"))
    .replace('"5s"', '"1s"')
    .replace('"10s"', '"1s"');
  const binary = new Binary(`${file}listen = "127.0.0.1:0"\ntoken_env = "OWNER"\n`);
  t.after(() => binary.remove());
  process.env.WAKELOOP_URL = (await binary.start()).url;
  const vite = await createServer({
    root: "example",
    logLevel: "silent",
    server: { host: "127.0.0.1", port: 0 },
  });
  t.after(() => vite.close());
  const home = (await vite.listen()).resolvedUrls?.local[0];
  assert.ok(home);

  const page = await tab(t, home);
  await page.getByRole("link", { name: "Log in" }).click();
  await page.locator("input").fill(OWNER);
  await page.keyboard.press("Enter");
  await page.waitForURL("**/wakeloop/overview");
  await page.goto(home);
  await page.getByText("demo succeeded").first().waitFor();

  await binary.kill();
  await page.getByText("reconnecting").waitFor();
});
