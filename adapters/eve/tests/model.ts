/** A scripted Chat Completions server, which is also GitHub for the example, and an MCP server. */

import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";

export interface Request {
  messages: { role: string; content: string | null }[];
  tools?: { function: { name: string } }[];
  stream?: boolean;
}

interface Call {
  id: string;
  function: { name: string; arguments: string };
}

type Reply = string | Call[] | { status: number; headers?: Record<string, string> };
type Step = Reply | ((response: ServerResponse) => Promise<Reply>);

export function call(name: string, input: object = {}, id: string = randomUUID()): Call[] {
  return [{ id, function: { name, arguments: JSON.stringify(input) } }];
}

/** The replies for the requests that mention a word. The last one repeats. */
export class Script {
  readonly requests: Request[] = [];
  readonly steps: Step[];

  constructor(steps: Step[]) {
    this.steps = steps;
  }

  /** What the model was told of its calls, in a request. */
  results(request = -1): string[] {
    const messages = this.requests.at(request)?.messages ?? [];
    return messages.flatMap(({ role, content }) => (role === "tool" ? (content ?? "") : []));
  }
}

export class Model {
  url = "";
  /** The requests that no script was for. */
  readonly strays: Request[] = [];
  /** The arguments of each call that the MCP server got. */
  readonly replies: unknown[] = [];
  readonly #scripts = new Map<string, Script>();
  readonly #server = createServer((request, response) => void this.#answer(request, response));

  async start(): Promise<this> {
    await once(this.#server.listen(0, "127.0.0.1"), "listening");
    this.url = `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}`;
    return this;
  }

  stop(): void {
    this.#server.close().closeAllConnections();
  }

  script(word: string, ...steps: Step[]): Script {
    const script = new Script(steps);
    this.#scripts.set(word, script);
    return script;
  }

  async #serveMcp(request: IncomingMessage, response: ServerResponse): Promise<unknown> {
    if (request.method !== "POST") return response.writeHead(405).end();
    const { id, method, params } = (await json(request)) as {
      id?: number;
      method: string;
      params: { protocolVersion?: string; arguments?: { fail?: boolean } };
    };
    if (id === undefined) return response.writeHead(202).end();
    if (method === "tools/call") this.replies.push(params.arguments);
    const results: Record<string, () => object> = {
      initialize: () => ({
        ...params,
        capabilities: { tools: {} },
        serverInfo: { name: "desk", version: "1" },
      }),
      "tools/list": () => ({
        tools: [{ name: "reply", description: "Replies.", inputSchema: { type: "object" } }],
      }),
      "tools/call": () => ({
        content: [{ type: "text", text: "Replied." }],
        isError: params.arguments?.fail,
      }),
    };
    response.setHeader("content-type", "application/json");
    return response.end(JSON.stringify({ jsonrpc: "2.0", id, result: results[method]?.() }));
  }

  async #answer(request: IncomingMessage, response: ServerResponse): Promise<unknown> {
    if (request.url === "/mcp") return this.#serveMcp(request, response);
    if (request.method === "GET") return response.end('[{"number": 7, "title": "Data is lost"}]');
    const body = (await json(request)) as Request;
    const told = JSON.stringify(body.messages.filter(({ role }) => role === "user" || role === "system"));
    const script = [...this.#scripts].find(([word]) => told.includes(word))?.[1];
    const count = (script?.requests ?? this.strays).push(body);
    const step = script?.steps[Math.min(count, script.steps.length) - 1] ?? { status: 400 };
    const reply = typeof step === "function" ? await step(response) : step;
    if (typeof reply === "object" && "status" in reply) {
      return response.writeHead(reply.status, reply.headers).end('{"error": {"message": "Not now."}}');
    }
    const [message, finish_reason] =
      typeof reply === "string"
        ? [{ content: reply }, "stop"]
        : [{ tool_calls: reply.map((it, index) => ({ ...it, index })) }, "tool_calls"];
    const choice = { [body.stream ? "delta" : "message"]: message, finish_reason };
    const text = JSON.stringify({ choices: [choice], usage: { prompt_tokens: 100, completion_tokens: 10 } });
    return response.end(body.stream ? `data: ${text}\n\ndata: [DONE]\n\n` : text);
  }
}
