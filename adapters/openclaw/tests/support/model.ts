/** A Chat Completions server whose replies the test gives, one by one. */

import { randomUUID } from "node:crypto";
import type { ServerResponse } from "node:http";

import { serve } from "./serving.ts";
import { until } from "./waiting.ts";

interface Body {
  messages: { role: string; content: unknown }[];
  tools?: { function: { name: string } }[];
}

interface Request {
  body: Body;
  response: ServerResponse;
}

const USAGE = { prompt_tokens: 100, completion_tokens: 10, prompt_tokens_details: { cached_tokens: 40 } };

export class Model {
  url = "";
  /** What a request with no tools is told, as reflection's is. */
  reflection = "";
  readonly waiting: Request[] = [];
  /** If it is set, it gets each request at once, and none waits. */
  answer: ((turn: Turn) => void) | undefined;

  static async start(): Promise<Model> {
    const model = new Model();
    model.url = await serve((_path, body: Body, response) => {
      if (!body.tools) reply(response, { content: model.reflection });
      else if (model.answer) model.answer(new Turn(model, { body, response }));
      else model.waiting.push({ body, response });
    });
    return model;
  }

  /** The next turn that the host begins. */
  async turn(): Promise<Turn> {
    return new Turn(this, await this.next());
  }

  next(): Promise<Request> {
    return until("a call of the model", () => this.waiting.shift());
  }
}

export class Turn {
  readonly prompt: string;
  readonly tools: string[];
  readonly #model: Model;
  #request: Request;

  constructor(model: Model, request: Request) {
    this.prompt = said(request, "user").join("\n");
    this.tools = request.body.tools?.map((tool) => tool.function.name) ?? [];
    this.#model = model;
    this.#request = request;
  }

  /** Calls a tool, and returns what the model is shown. */
  async call(tool: string, args: object = {}): Promise<string> {
    this.begin(tool, args);
    this.#request = await this.#model.next();
    return said(this.#request, "tool").at(-1) ?? "";
  }

  /** By default the host keeps most tools behind `tool_call`. */
  begin(tool: string, args: object): void {
    const [name, given] = this.tools.includes(tool) ? [tool, args] : ["tool_call", { id: tool, args }];
    const call = { name, arguments: JSON.stringify(given) };
    reply(this.#request.response, {
      tool_calls: [{ index: 0, id: randomUUID(), type: "function", function: call }],
    });
  }

  say(content: string): void {
    reply(this.#request.response, { content });
  }

  refuse(status: number, message: string, headers = {}): void {
    this.#request.response.writeHead(status, headers).end(JSON.stringify({ error: { message } }));
  }
}

function said({ body }: Request, role: string): string[] {
  const contents = body.messages.filter((it) => it.role === role).map((it) => it.content);
  return contents.map((it) => (typeof it === "string" ? it : JSON.stringify(it)));
}

function reply(response: ServerResponse, delta: object): void {
  const finish_reason = "tool_calls" in delta ? "tool_calls" : "stop";
  const chunk = {
    choices: [{ index: 0, delta: { role: "assistant", ...delta }, finish_reason }],
    usage: USAGE,
  };
  response.writeHead(200, { "content-type": "text/event-stream" });
  response.end(`data: ${JSON.stringify(chunk)}\n\ndata: [DONE]\n\n`);
}
