/** One request for the stream. `EventSource` can't send a token, tell why it was refused, or see keep-alives. */

import { createParser } from "eventsource-parser";

import { type ErrorCode, StreamError } from "./error.js";
import { parseObject } from "./event.js";
import type { Settings } from "./options.js";

/** In characters. It is twice all that the server keeps of its events. */
const LONGEST_EVENT = 32 << 20;
const REFUSALS: Record<number, ErrorCode> = { 401: "unauthorized", 403: "forbidden", 404: "not_found" };

/** The place to resume from, or an event's text. A place that comes with an event comes just before it. */
export type Piece = { id: string } | { data: string };

/**
 * Hands `take` the whole pieces of each chunk, beginning with none once the server has accepted.
 *
 * Returns if the server says that there will never be more. Any other end is thrown.
 */
export async function connect(
  settings: Settings,
  lastId: string | undefined,
  stopped: AbortSignal,
  take: (pieces: Piece[]) => void,
): Promise<void> {
  const connection = new AbortController();
  let watchdog: number | undefined;
  const expectMore = () => {
    clearTimeout(watchdog);
    watchdog = setTimeout(() => {
      connection.abort(new StreamError("unavailable", `the server was silent for ${settings.silenceMs} ms`));
    }, settings.silenceMs);
  };
  stopped.addEventListener(
    "abort",
    () => {
      connection.abort();
    },
    { signal: connection.signal },
  );

  try {
    const headers = new Headers(settings.headers);
    if (lastId) headers.set("last-event-id", lastId);
    expectMore();
    const response = await fetch(settings.address, { headers, cache: "no-store", signal: connection.signal });
    if (response.status === 204) return;
    const reader = (await accepted(response)).pipeThrough(new TextDecoderStream()).getReader();
    const parse = parser();
    for (let chunk: string | undefined = ""; chunk !== undefined; chunk = (await reader.read()).value) {
      expectMore();
      take(parse(chunk));
    }
    throw new StreamError("unavailable", "the server closed the stream");
  } catch (error) {
    const cause: unknown = connection.signal.reason ?? error;
    if (cause instanceof StreamError) throw cause;
    // A browser does not tell a page which of these it was.
    const hint = settings.address.origin === location.origin ? "" : ", or allows no page of another origin";
    throw new StreamError("unavailable", `the server can't be reached${hint}`);
  } finally {
    clearTimeout(watchdog);
    connection.abort();
  }
}

async function accepted(response: Response): Promise<NonNullable<Response["body"]>> {
  const { ok, status, headers, body } = response;
  if (ok) {
    if (body && headers.get("content-type")?.toLowerCase().startsWith("text/event-stream")) return body;
    throw new StreamError("format", "the reply is not an event stream: check `url` and the proxy's routes");
  }
  const { message } = parseObject(await response.text());
  const passes = status >= 500 || status === 408 || status === 429;
  throw new StreamError(
    passes ? "unavailable" : (REFUSALS[status] ?? "invalid"),
    `the server answered ${status}${typeof message === "string" ? `: ${message}` : ""}`,
    Number(headers.get("retry-after")) * 1000 || 0,
  );
}

function parser(): (chunk: string) => Piece[] {
  const pieces: Piece[] = [];
  const frames = createParser({
    maxBufferSize: LONGEST_EVENT,
    onId: (id) => pieces.push({ id }),
    onEvent: ({ data }) => pieces.push({ data }),
    onError({ type }) {
      if (type === "max-buffer-size-exceeded") {
        throw new StreamError("format", `an event is longer than ${LONGEST_EVENT} characters`);
      }
    },
  });
  return (chunk) => {
    frames.feed(chunk);
    return pieces.splice(0);
  };
}
