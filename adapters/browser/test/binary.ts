import assert from "node:assert/strict";
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { json } from "node:stream/consumers";

import { listen, until } from "./loopback.js";

export const OWNER = "the-owners-secret-token";
/** It can only read, and only `acme/*`. */
export const READER = "the-readers-secret-token";
export const MARKUP = `<img src=x onerror="document.title='ran'"> héllo 🌙`;

/** The real binary, running a file in a folder of its own. */
export class Binary {
  url = "";
  readonly #folder = mkdtempSync(join(tmpdir(), "wakeloop-browser-"));
  #child: ChildProcess | undefined;

  constructor(file: string) {
    writeFileSync(join(this.#folder, "wakeloop.toml"), file);
  }

  async start(): Promise<this> {
    const child = spawn(resolve(process.env.WAKELOOP_BIN ?? "../../target/debug/wakeloop"), ["run"], {
      cwd: this.#folder,
      env: { PATH: process.env.PATH, OWNER, READER },
      stdio: ["ignore", "ignore", "pipe"],
    });
    this.#child = child;
    let said = "";
    child.stderr.on("data", (chunk) => (said += String(chunk)));
    this.url = await until(() => {
      assert.equal(child.exitCode, null, said);
      return /Serving .* at (\S+)\n/.exec(said)?.[1];
    });
    return this;
  }

  async kill(): Promise<void> {
    if (this.#child?.kill("SIGKILL")) await once(this.#child, "exit");
  }

  async remove(): Promise<void> {
    await this.kill();
    rmSync(this.#folder, { recursive: true });
  }

  async call(method: string, path: string, body?: object): Promise<unknown> {
    const headers = { authorization: `Bearer ${OWNER}`, "content-type": "application/json" };
    const response = await fetch(this.url + path, { method, headers, body: JSON.stringify(body) });
    assert.ok(response.ok, await response.clone().text());
    return response.json();
  }

  /** Runs a wake to its end. */
  async wake(entity: string): Promise<void> {
    const path = `/v1/agents/watcher/entities/${encodeURIComponent(entity)}`;
    const { wake } = (await this.call("POST", `${path}/wake`)) as { wake: number };
    await until(async () => ((await this.call("GET", path)) as { wakes: number }).wakes >= wake);
  }
}

/** The kernel, on a model that always answers with `MARKUP`. */
export async function watcher(): Promise<Binary> {
  const model = createServer((request, response) => {
    void json(request).then((asked) => {
      const message = { role: "assistant", content: MARKUP };
      const streams = (asked as { stream?: boolean }).stream;
      const choice = { index: 0, [streams ? "delta" : "message"]: message, finish_reason: "stop" };
      const reply = JSON.stringify({ choices: [choice], usage: { prompt_tokens: 9, completion_tokens: 3 } });
      response.setHeader("content-type", streams ? "text/event-stream" : "application/json");
      response.end(streams ? `data: ${reply}\n\ndata: [DONE]\n\n` : reply);
    });
  });
  return new Binary(`
    name = "watcher"
    entities = ["acme/api", "acme/web", "other/api"]
    model = { provider = "openai", name = "scripted", base_url = "${await listen(model)}/v1" }
    agent = { fabrication_guard = false }
    reflection = { by = "rules" }
    cadence = { min = "1h", max = "2h" }
    limits = { signal_burst = 1000 }
    [server]
    listen = "127.0.0.1:0"
    token_env = "OWNER"
    runs = true
    tokens = [{ name = "page", token_env = "READER", entities = ["acme/*"] }]
  `).start();
}
