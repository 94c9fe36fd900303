/** A server of Anthropic's Messages API, whose replies a test writes. */

import { once } from "node:events";
import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";

interface Block {
  type: string;
  id?: string;
  content?: unknown;
  is_error?: boolean;
  tool_use_id?: string;
}

export interface Request {
  stream?: boolean;
  system?: unknown;
  messages: { content: string | Block[] }[];
  tools?: { name: string; input_schema: { properties: object } }[];
}

export interface Reply {
  text?: string;
  calls?: [name: string, input: object][];
  stop?: string;
  status?: number;
  headers?: Record<string, string>;
  /** A stream stops here, and stays open. */
  hangs?: boolean;
}

export const MEMORY = "Told them of issue 7.";
export const USAGE = { input: 110, output: 20, cached: 10, cacheWrites: 30 };

const REFLECTION = JSON.stringify({
  ...{ entry: "Looked.", changed: true, goals: [{ goal: "Watch", scratchpad: MEMORY }], new_goals: [] },
  ...{ next_wake: "suggested", next_wake_reason: "as usual" },
});

export function blocksOf({ messages }: Request): Block[] {
  return messages.flatMap(({ content }) => (typeof content === "string" ? [] : content));
}

/** The results that a request ends with. */
export function resultsOf(request: Request): Block[] {
  const last = blocksOf({ messages: request.messages.slice(-1) });
  return last.filter(({ type }) => type === "tool_result");
}

/** Makes these calls, and then says what they gave. */
export function calling(...calls: NonNullable<Reply["calls"]>): (request: Request) => Reply {
  return (request) => {
    const results = resultsOf(request).map((it) =>
      typeof it.content === "string" ? it.content : JSON.stringify(it.content),
    );
    return results.length > 0 ? { text: results.join("\n") } : { text: "Let me see.", calls };
  };
}

/** `requests` are the agent's. Reflection is answered apart from them. */
export async function scripted(
  t: { after(close: () => void): unknown },
  script: (request: Request) => Reply | Promise<Reply>,
) {
  const requests: Request[] = [];
  const server = createServer((incoming, response) => {
    void json(incoming).then(async (body) => {
      const request = body as Request;
      const isReflection = JSON.stringify(request.system ?? "").includes("next_wake_reason");
      if (!isReflection) requests.push(request);
      send(response, isReflection ? { text: REFLECTION } : await script(request), request.stream);
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => {
    server.close().closeAllConnections();
  });
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, requests };
}

let ids = 0;

function send(response: ServerResponse, reply: Reply, isStreamed = false): void {
  const { text, calls = [], status = 200, headers } = reply;
  const isJson = !isStreamed || status !== 200;
  response.writeHead(status, {
    "content-type": isJson ? "application/json" : "text/event-stream",
    ...headers,
  });
  const uses = calls.map(([name, input]) => ({ type: "tool_use", id: `toolu_${++ids}`, name, input }));
  const content = [...(text ? [{ type: "text", text }] : []), ...uses];
  const stop_reason = reply.stop ?? (calls.length > 0 ? "tool_use" : "end_turn");
  const cache = { cache_read_input_tokens: 10, cache_creation_input_tokens: 30 };
  const usage = { input_tokens: 70, ...cache, output_tokens: 20 };
  const message = { id: `msg_${++ids}`, type: "message", role: "assistant", model: "scripted-1", usage };
  if (isJson) {
    const error = { type: "error", error: { type: "scripted", message: text } };
    response.end(JSON.stringify(status === 200 ? { ...message, content, stop_reason } : error));
    return;
  }

  const event = (type: string, data: object = {}) =>
    response.write(`event: ${type}\ndata: ${JSON.stringify({ type, ...data })}\n\n`);
  event("message_start", { message: { ...message, content: [], usage: { ...usage, output_tokens: 0 } } });
  for (const [index, block] of content.entries()) {
    const isText = "text" in block;
    event("content_block_start", {
      index,
      content_block: { ...block, ...(isText ? { text: "" } : { input: {} }) },
    });
    for (const part of (isText ? block.text : JSON.stringify(block.input)).match(/.{1,9}/gsu) ?? []) {
      const delta = isText
        ? { type: "text_delta", text: part }
        : { type: "input_json_delta", partial_json: part };
      event("content_block_delta", { index, delta });
    }
    event("content_block_stop", { index });
  }
  if (reply.hangs) return;
  event("message_delta", { delta: { stop_reason }, usage: { output_tokens: usage.output_tokens } });
  event("message_stop");
  response.end();
}
