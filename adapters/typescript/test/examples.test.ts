import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { fileURLToPath } from "node:url";

import { calling, resultsOf, scripted } from "./scripted.js";
import { folder, until } from "./support.js";

describe("an example that is killed just after its action repeats nothing", { concurrency: true }, () => {
  for (const name of ["langgraph-agent", "anthropic-ready-loop", "anthropic-own-loop"]) {
    test(name, async (t) => {
      const { url, requests } = await scripted(t, async (request) => {
        if (requests.length === 2) await first.end("SIGKILL");
        return calling(["post", { text: "#7 is red" }])(request);
      });
      const cwd = folder();
      const env = {
        WAKELOOP_BIN: process.env.WAKELOOP_BIN,
        ANTHROPIC_BASE_URL: url,
        ANTHROPIC_API_KEY: "key",
      };

      function launch() {
        const script = fileURLToPath(new URL(`../examples/${name}.js`, import.meta.url));
        const child = spawn(process.execPath, [script], { cwd, env });
        t.after(() => child.kill("SIGKILL"));
        // The binary has the same standard error, so this waits for it too.
        const closed = once(child, "close");
        const run = { closed, log: "", end: (signal: NodeJS.Signals) => (child.kill(signal), closed) };
        child.stderr.setEncoding("utf8").on("data", (text: string) => (run.log += text));
        return run;
      }

      const first = launch();
      assert.deepEqual(await first.closed, [null, "SIGKILL"], first.log);
      const second = launch();
      await until(() => second.log.includes("done: Looked."));
      assert.deepEqual(await second.end("SIGTERM"), [0, null], second.log);
      assert.equal(readFileSync(join(cwd, "posts.log"), "utf8"), "#7 is red\n");
      assert.deepEqual(
        requests.flatMap(resultsOf).map(({ content }) => content),
        ["posted", "posted"],
      );
    });
  }
});
