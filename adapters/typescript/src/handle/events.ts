/** The server's stream of events. */

import { once } from "node:events";
import type { IncomingMessage } from "node:http";

import { fromWire } from "../link/casing.js";
import { type Client, isRefusal, query, read } from "../link/client.js";
import type { Event } from "../records.js";
import { pause } from "../time.js";

/** The server sends something every 15 seconds. */
const SILENCE = 45_000;

/**
 * Events from now on, for `for await`, until the loop is left or this or its handle is closed.
 * After a break it goes on where it left off. If that can't be done, a `missed` event says so.
 */
export class Events implements AsyncIterable<Event> {
  readonly #closing = new AbortController();
  readonly #client: Client;
  readonly #filter: Record<string, string | undefined>;
  #frames: AsyncGenerator<Event | undefined, void>;

  private constructor(client: Client, filter: Record<string, string | undefined>) {
    this.#client = client;
    this.#filter = filter;
    this.#frames = this.#connect();
    const close = this.close.bind(this);
    client.closed.addEventListener("abort", close, { signal: this.#closing.signal });
    if (client.closed.aborted) close();
  }

  /** @internal */
  static async open(client: Client, agent: string, entity: string | undefined): Promise<Events> {
    const events = new Events(client, { agent, entity });
    // The first frame says where the stream begins.
    await events.#frames.next().catch((error: unknown) => {
      events.close();
      throw isRefusal(error) ? error : client.unreachable(error);
    });
    return events;
  }

  /** Ends the stream, also for a loop that waits on it. */
  close(): void {
    this.#closing.abort();
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Event, void> {
    try {
      for (; !this.#closing.signal.aborted; this.#frames = this.#connect()) {
        try {
          for await (const event of this.#frames) if (event) yield event;
        } catch (error) {
          if (isRefusal(error)) throw error;
        }
        await pause(250, this.#closing.signal);
      }
    } finally {
      this.close();
    }
  }

  async *#connect(): AsyncGenerator<Event | undefined, void> {
    const sending = { signal: this.#closing.signal, repeatable: false };
    const request = this.#client.open("GET", `/v1/events${query(this.#filter)}`, sending);
    // Once there is a response, it is what fails.
    request
      .on("error", () => undefined)
      .setTimeout(SILENCE, () => request.destroy(new Error("it fell silent")));
    const [response] = (await once(request.end(), "response")) as [IncomingMessage];
    if (response.statusCode !== 200) await read(response);
    let rest = "";
    for await (const chunk of response.setEncoding("utf8") as AsyncIterable<string>) {
      const frames = (rest + chunk).split("\n\n");
      rest = frames.pop() ?? "";
      for (const frame of frames) yield this.#read(frame.split("\n"));
    }
  }

  #read(lines: string[]): Event | undefined {
    const value = (name: string) => lines.find((line) => line.startsWith(name))?.slice(name.length);
    this.#filter.last_event_id = value("id:")?.trim() ?? this.#filter.last_event_id;
    return fromWire(JSON.parse(value("data:") ?? "null") ?? undefined) as Event | undefined;
  }
}
