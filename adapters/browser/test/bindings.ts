import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { readFile } from "node:fs/promises";
import { test } from "node:test";
import { promisify } from "node:util";

import { MARKUP, READER } from "./binary.js";
import { bundle } from "./bundle.js";
import { until } from "./loopback.js";
import { server, visit } from "./stage.js";

for (const name of ["react", "vue", "svelte"] as const) {
  test(`${name} shows a wake as text, follows its props, and cleans up`, async (t) => {
    const { site, page } = await visit(t);
    const errors: Error[] = [];
    page.on("pageerror", (error) => errors.push(error));
    const props = { token: READER, entity: "acme/api" };
    const show = await page.evaluateHandle(([name, props]) => testing.frameworks[name](props), [
      name,
      props,
    ] as const);
    const set = (next: typeof props | null) =>
      show.evaluate((show, next) => {
        show(next);
      }, next);
    const [live, wakes] = [page.getByText("live", { exact: true }), page.locator("li")];

    await live.waitFor();
    await server.wake("acme/api");
    assert.ok((await wakes.textContent())?.includes(MARKUP));
    assert.equal(await page.locator("img").count(), 0);

    const connections = site.asked.length;
    await set({ ...props });
    await server.wake("acme/api");
    await wakes.nth(1).waitFor();
    assert.equal(site.asked.length, connections);

    await set({ ...props, entity: "acme/web" });
    assert.equal(await wakes.count(), 0);
    await live.waitFor();
    await server.wake("acme/web");
    await wakes.waitFor();
    await until(() => site.open.size === 1);

    await set(null);
    await until(() => site.open.size === 0);
    assert.deepEqual(errors, []);
  });
}

test("rendering on a server asks for nothing, and leaves nothing running", async () => {
  const { stdout } = await promisify(execFile)(process.execPath, [await bundle("server")]);
  const { pages, requests } = JSON.parse(stdout) as { pages: string[]; requests: number };
  assert.deepEqual(
    pages.map((page) => /<p>(.*?)<\/p>/.exec(page)?.[1]),
    Array(3).fill("connecting"),
  );
  assert.equal(requests, 0);
});

test("the manual shows the components that are tested", async () => {
  const manual = await readFile("../../docs/browser.md", "utf8");
  for (const file of ["plain.ts", "Wakes.tsx", "Wakes.vue", "Wakes.svelte"]) {
    assert.ok(manual.includes(await readFile(`test/components/${file}`, "utf8")), file);
  }
});
