/** The two ways to a handle. */

import { ConfigError } from "./errors.js";
import { type Governed, type Tool, toolOf } from "./govern/tool.js";
import { Handle } from "./handle/handle.js";
import type { Agent, Model, Source } from "./jobs.js";
import { field } from "./json.js";
import { toWire } from "./link/casing.js";
import { checkedAddress, Client, path } from "./link/client.js";
import { Embedded } from "./link/embedded.js";
import { type Policy, spelledOut, type Table } from "./options.js";
import { Worker } from "./work/worker.js";

/** A server that is already running. */
export interface Server {
  url: string;
  token: string;
}

/** With a `url`, the server's own file holds the policy, and none may be given here. */
export interface Options extends Policy, Partial<Server> {
  /** The governed tools whose approved calls this process is to run. */
  tools?: readonly (Tool | Governed)[];
  /** Functions by name. A table has a source's keys, and may have its function under `look`. */
  sources?: Readonly<Record<string, Source | ({ look?: Source } & Table)>>;
  /** The model for reflection, which is otherwise by rules. */
  reflectWith?: Model;
  /** How many wakes run here at once: 64 by default. */
  concurrency?: number;
}

/** Makes an agent proactive, on a server of its own or on the one at `url`. Its name keeps it apart in a store. */
export async function proactive(name: string, agent: Agent, options: Options = {}): Promise<Handle> {
  const { tools = [], sources = {}, reflectWith: model, concurrency = 64, url, token, ...policy } = options;
  if (typeof agent !== "function") {
    throw new ConfigError("an agent is a function of a wake: a graph or a client needs its adapter");
  }
  if (!Number.isInteger(concurrency) || concurrency < 1 || concurrency > 10_000) {
    throw new ConfigError("`concurrency` must be from 1 to 10,000");
  }
  if (model && (typeof field(model, "complete") !== "function" || !model.name)) {
    throw new ConfigError("`reflectWith` takes { name, complete }, such as an adapter's `reflector` gives");
  }
  const tables = Object.entries(sources).map(([name, source]) => {
    const { look, ...keys } = typeof source === "function" ? { look: source } : source;
    return { name, look, keys };
  });
  const looks = new Map(tables.flatMap(({ name, look }) => (look ? [[name, look] as const] : [])));
  const duties = { agent, model, sources: looks, tools: byName([...(agent.tools ?? []), ...tools]) };

  if (url !== undefined || token !== undefined) {
    const given = [
      ...Object.keys(policy).filter((key) => field(policy, key) !== undefined),
      ...tables.flatMap(({ name, keys }) => (Object.keys(keys).length > 0 ? `the source ${name}` : [])),
    ];
    if (given.length > 0) {
      throw new ConfigError(
        `with \`url\`, the server's file holds the policy, so leave out: ${given.join(", ")}`,
      );
    }
    const client = await reach(name, url, token);
    return new Handle(name, client, new Worker(client, name, duties, concurrency));
  }

  const { quiet = false, cadence, serverTools, reflection, ...rest } = policy;
  const keys = {
    ...{ ...rest, name, concurrency, cadence: spelledOut(cadence), tools: serverTools },
    reflection: model ? { ...reflection, remote: model.name } : reflection,
    sources: tables.map(({ name, look, keys }) => ({ ...keys, name, remote: look && true })),
  };
  const embedded = await Embedded.start(toWire(keys), quiet);
  return new Handle(name, embedded.client, new Worker(embedded.client, name, duties, concurrency), embedded);
}

/** Steers an agent of a server, and takes none of its wakes. */
export async function connect(name: string, { url, token }: Server): Promise<Handle> {
  return new Handle(name, await reach(name, url, token));
}

async function reach(name: string, url: string | undefined, token: string | undefined): Promise<Client> {
  const client = new Client(checkedAddress(url, token));
  await client.request("GET", path("v1", "agents", name)).catch((error: unknown) => {
    client.close();
    throw error;
  });
  return client;
}

function byName(tools: readonly unknown[]): Map<string, Tool> {
  const found = new Map<string, Tool>();
  for (const given of tools) {
    const tool = toolOf(given);
    if (!tool)
      throw new ConfigError(`\`tools\` takes governed tools, and ${String(field(given, "name"))} is not one`);
    if ((found.get(tool.name) ?? tool) !== tool)
      throw new ConfigError(`two governed tools are named ${tool.name}`);
    found.set(tool.name, tool);
  }
  return found;
}
