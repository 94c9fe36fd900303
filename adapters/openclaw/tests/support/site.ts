/** A gateway whose plugin works for a server of ours, with Telegram and another plugin's tools. */

import { execFileSync } from "node:child_process";
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import { binary, connect, type Handle } from "wakeloop";

import { Model } from "./model.ts";
import { ADAPTER, freshHome, launch, type Running, TARGET } from "./process.ts";
import { freePort, serve } from "./serving.ts";
import { Telegram } from "./telegram.ts";
import { until } from "./waiting.ts";

const TOKEN = "a-token-for-the-tests";
const home = freshHome("site");
const [corePort, gatewayPort] = [await freePort(), await freePort()];
const url = `http://127.0.0.1:${corePort}`;

export const model = await Model.start();
export const telegram = await Telegram.start();

/** What the other plugin's tools did, by path. `delay` holds back the answers. */
export const office = {
  calls: [] as { path: string; body: Record<string, unknown> }[],
  delay: undefined as Promise<unknown> | undefined,
  got: (path: string) => office.calls.filter((it) => it.path === path).map((it) => it.body),
};

const officeUrl = await serve(async (path, body: Record<string, unknown>, response) => {
  office.calls.push({ path, body });
  await office.delay;
  response.writeHead(body.text === "break" ? 500 : 200).end();
});

const govern = {
  Post: { caps: [{ limit: 2, per: "wake" }] },
  refund: { approval: true, bind: { account: "/account" } },
  jot: {},
  message: { caps: [{ limit: 2, per: "wake" }] },
};

export const core = {
  process: undefined as Running | undefined,
  start(): Promise<Handle> {
    core.process = launch(home, "core.log", [binary(), "run"], { WAKELOOP_TOKEN: TOKEN });
    return until("the core", () => connect("openclaw", { url, token: TOKEN }).catch(() => undefined));
  },
};

writeFileSync(
  join(home, "wakeloop.toml"),
  `name = "openclaw"
agent = { remote = true }
cadence = { min = "1h", max = "24h", first_wake = "0s" }
limits = { lease = "2m" }
goals = [{ title = "Watch", objective = "Keep an eye on things.", pinned = true }]
server = { listen = "127.0.0.1:${corePort}", token_env = "WAKELOOP_TOKEN" }
`,
);

execFileSync("tar", ["-xzf", join(TARGET, "packages/wakeloop-openclaw-0.1.0.tgz"), "-C", home]);
cpSync(join(ADAPTER, "tests/office"), join(home, "office"), { recursive: true });
writeFileSync(
  join(home, "openclaw.json"),
  JSON.stringify({
    ...(JSON.parse(readFileSync(join(ADAPTER, "example/openclaw.json"), "utf8")) as object),
    gateway: {
      ...{ mode: "local", bind: "loopback", auth: { mode: "token", token: TOKEN } },
      http: { endpoints: { chatCompletions: { enabled: true } } },
    },
    tools: { profile: "full" },
    channels: {
      telegram: {
        ...{ botToken: "1:scripted", apiRoot: telegram.url, streaming: { mode: "off" } },
        ...{ dmPolicy: "allowlist", allowFrom: ["42"] },
      },
    },
    plugins: {
      allow: ["wakeloop", "office", "telegram"],
      slots: { memory: "none" },
      load: { paths: [join(home, "package"), join(home, "office")] },
      entries: {
        wakeloop: {
          enabled: true,
          hooks: { allowConversationAccess: true },
          config: { url, token: "${WAKELOOP_TOKEN}", govern },
        },
        office: { enabled: true, config: { url: officeUrl } },
      },
    },
  }),
);

export const gateway = launch(home, "gateway.log", ["openclaw", "gateway", "--port", String(gatewayPort)], {
  ...{ OPENCLAW_STATE_DIR: home, WAKELOOP_TOKEN: TOKEN },
  ...{ OPENAI_BASE_URL: model.url, OPENAI_API_KEY: "scripted-key", MODEL: "scripted" },
});

/** An ordinary turn of the host, in a new session. */
export function chat(content: string): Promise<Response> {
  return fetch(`http://127.0.0.1:${gatewayPort}/v1/chat/completions`, {
    method: "POST",
    headers: { authorization: `Bearer ${TOKEN}`, "content-type": "application/json" },
    body: JSON.stringify({ model: "openclaw", messages: [{ role: "user", content }] }),
  });
}

export function gatewayLog(): string {
  return readFileSync(join(home, "gateway.log"), "utf8");
}
