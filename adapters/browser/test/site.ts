import { createServer, type IncomingMessage, request, type ServerResponse } from "node:http";
import { pipeline } from "node:stream";

import { listen } from "./loopback.js";

type Reply = (response: ServerResponse) => void;

/** An application's origin: a page, and a proxy at `/wakeloop` that can misbehave. */
export class Site {
  /** Every request for a stream, and those that are still open. */
  readonly asked: IncomingMessage[] = [];
  readonly open = new Set<ServerResponse>();
  /** Replies that the next requests for a stream get, in place of the server's. */
  readonly script: Reply[] = [];
  /** What gets through of each chunk of a stream. */
  pass = (chunk: Buffer, response: ServerResponse): void => void response.write(chunk);

  constructor(
    private readonly upstream: { url: string },
    private readonly code: string,
  ) {}

  listen(): Promise<string> {
    return listen(
      createServer((asked, response) => {
        this.#serve(asked, response);
      }),
    );
  }

  cut(): void {
    for (const response of this.open) response.destroy();
  }

  #serve(asked: IncomingMessage, response: ServerResponse): void {
    const path = /^\/wakeloop(\/.*)/.exec(asked.url ?? "")?.[1];
    if (path === undefined) {
      const isScript = asked.url === "/index.js";
      response.setHeader("content-type", `text/${isScript ? "javascript" : "html"}; charset=utf-8`);
      response.end(isScript ? this.code : `<!doctype html><script type="module" src="/index.js"></script>`);
      return;
    }
    const isStream = path.includes("/events");
    if (isStream) {
      this.asked.push(asked);
      this.open.add(response.on("close", () => this.open.delete(response)));
    }
    const scripted = isStream && this.script.shift();
    if (scripted) {
      scripted(response);
      return;
    }

    const onward = request(
      this.upstream.url + path,
      { method: asked.method, headers: asked.headers },
      (reply) => {
        response.writeHead(reply.statusCode ?? 502, reply.headers).flushHeaders();
        reply.on("data", (chunk: Buffer) => {
          this.pass(chunk, response);
        });
        reply.on("end", () => response.end()).on("error", () => response.destroy());
      },
    );
    onward.on("error", () => (response.headersSent ? response.destroy() : response.writeHead(502).end()));
    response.on("close", () => onward.destroy());
    pipeline(asked, onward, () => undefined);
  }
}

/** A stream that holds these events, which are numbered from 1, and stays open. */
export function streamOf(...events: unknown[]): Reply {
  const frames = events.map((event, at) => `id: 7-${at + 1}\r\ndata: ${JSON.stringify(event)}\r\n\r\n`);
  return (response) =>
    response.writeHead(200, { "content-type": "text/event-stream" }).write(frames.join(""));
}
