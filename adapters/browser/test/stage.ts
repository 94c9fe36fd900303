/** The binary, the browser and the page that all tests share. Each test gets its own site and tab. */

import { execFileSync } from "node:child_process";
import { readFile } from "node:fs/promises";
import { after, type TestContext } from "node:test";

import { chromium, type Page } from "playwright-core";
import type { Options, Status } from "wakeloop-browser";

import { watcher } from "./binary.js";
import { bundle } from "./bundle.js";
import { PATIENCE, until } from "./loopback.js";
import { Site } from "./site.js";

const code = await readFile(await bundle("page"), "utf8");
const browser = await chromium.launch({
  executablePath: execFileSync("which", ["chromium"], { encoding: "utf8" }).trim(),
  args: [
    "--disable-background-networking",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
  ],
});
after(() => browser.close());
const context = await browser.newContext();
context.setDefaultTimeout(PATIENCE);

export const server = await watcher();
after(() => server.remove());

export async function tab(t: TestContext, url: string): Promise<Page> {
  const page = await context.newPage();
  t.after(() => page.close());
  await page.goto(url);
  return page;
}

export async function visit(t: TestContext): Promise<{ site: Site; page: Page }> {
  const site = new Site(server, code);
  return { site, page: await tab(t, await site.listen()) };
}

/** Follows a stream in the page, with no framework. */
export async function follow(page: Page, options: Options | null) {
  const handle = await page.evaluateHandle((options) => testing.follow(options), options);
  const look = () =>
    handle.evaluate(({ stream: { state }, heard }) => {
      return {
        ...state,
        heard,
        error: state.error && { code: state.error.code, message: state.error.message },
      };
    });
  const when = (holds: (seen: Awaited<ReturnType<typeof look>>) => boolean) =>
    until(async () => {
      const seen = await look();
      return holds(seen) ? seen : undefined;
    });
  return {
    handle,
    when,
    is: (status: Status) => when((seen) => seen.status === status),
    finished: (wakes: number) =>
      when(({ heard }) => heard.filter(({ type }) => type === "wake_finished").length >= wakes),
  };
}
