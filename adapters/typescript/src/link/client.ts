/** Requests to the server, on connections that are kept alive. `fetch` would cost several times the CPU. */

import { setMaxListeners } from "node:events";
import http from "node:http";
import https from "node:https";
import { urlToHttpOptions } from "node:url";

import { ApiError, ConfigError, Unreachable } from "../errors.js";
import { describe } from "../faults.js";
import { encode, field } from "../json.js";
import { after, pause } from "../time.js";

/** How many milliseconds a request is tried for, unless it says otherwise. */
export const PATIENCE = 10_000;
const MAX_BODY = 4 << 20;
const TRY_AGAIN = [408, 429, 502, 503, 504];

export interface Address {
  url: string;
  token: string;
}

export interface Sending {
  body?: unknown;
  /** In place of the address's. */
  token?: string;
  patience?: number;
  /** Whether it may be sent again when no answer came. */
  repeatable?: boolean;
  signal?: AbortSignal;
}

export function checkedAddress(url = "", token = ""): Address {
  const parts = URL.canParse(url) ? new URL(url) : undefined;
  if (!parts || !/^https?:$/.test(parts.protocol) || parts.username || parts.password || parts.search) {
    throw new ConfigError("`url` must look like http://host:port, with no password or query");
  }
  if (!/^[ -~]+$/.test(token.trim())) throw new ConfigError("`token` must be one line of ASCII");
  return { url: parts.origin + parts.pathname.replace(/\/$/, ""), token: token.trim() };
}

export function path(...segments: (string | number)[]): string {
  return segments.map((segment) => `/${encodeURIComponent(segment)}`).join("");
}

export function query(values: Record<string, string | number | boolean | null | undefined>): string {
  const given = Object.entries(values).filter(
    ([, value]) => value != null && value !== false && value !== "",
  );
  return `?${given.map(([name, value]) => `${name}=${encodeURIComponent(String(value))}`).join("&")}`;
}

/** Whether trying again would get the same answer. */
export function isRefusal(error: unknown): error is ApiError {
  return error instanceof ApiError && !TRY_AGAIN.includes(error.status);
}

export class Client {
  readonly #closing = new AbortController();
  readonly #transport: typeof http | typeof https;
  readonly #pool: http.Agent;
  #address: Address;
  #base: http.RequestOptions;

  constructor(address: Address) {
    this.#address = address;
    this.#base = baseOf(address);
    this.#transport = address.url.startsWith("https:") ? https : http;
    this.#pool = new this.#transport.Agent({ keepAlive: true });
    setMaxListeners(0, this.closed);
  }

  get address(): Address {
    return this.#address;
  }

  /** It changes when an embedded server is started again. */
  set address(address: Address) {
    this.#address = address;
    this.#base = baseOf(address);
  }

  get closed(): AbortSignal {
    return this.#closing.signal;
  }

  close(): void {
    this.#closing.abort();
    this.#pool.destroy();
  }

  async request(method: string, target: string, sending: Sending = {}): Promise<unknown> {
    const text = await this.requestText(method, target, sending);
    try {
      return text ? JSON.parse(text) : undefined;
    } catch {
      throw refusal(200, "");
    }
  }

  /** Tries until its patience runs out. */
  async requestText(method: string, target: string, sending: Sending): Promise<string> {
    const { patience = PATIENCE, repeatable = true, signal } = sending;
    const body = sending.body === undefined ? undefined : encode(sending.body);
    if (body && Buffer.byteLength(body) > MAX_BODY) {
      throw new ApiError(`the body is over ${MAX_BODY} bytes`, "too_large", 413);
    }
    const deadline = performance.now() + patience;
    for (let wait = 0; !this.closed.aborted; wait = Math.min(2 * wait + 20, 1000)) {
      try {
        return await this.#exchange(this.open(method, target, sending), body, deadline);
      } catch (error) {
        signal?.throwIfAborted();
        if (isRefusal(error) || (error instanceof ApiError && !repeatable)) throw error;
        const mayRepeat = repeatable || field(error, "code") === "ECONNREFUSED";
        if (!mayRepeat || performance.now() + wait + 1 >= deadline) throw this.unreachable(error);
      }
      await pause(wait, this.closed);
    }
    throw new Unreachable("the handle has been shut down");
  }

  open(method: string, target: string, { token, repeatable, signal }: Sending): http.ClientRequest {
    const { hostname, port, path } = this.#base;
    const headers = {
      authorization: `Bearer ${token ?? this.#address.token}`,
      "content-type": "application/json",
    };
    // A connection from the pool may have been closed at the other end, which only a retry can get over.
    const agent = repeatable === false ? false : this.#pool;
    const whole = path === "/" ? target : `${path ?? ""}${target}`;
    return this.#transport.request({ hostname, port, path: whole, method, headers, agent, signal });
  }

  unreachable(error: unknown): Unreachable {
    return new Unreachable(`no answer from the server at ${this.#address.url}: ${describe(error)}`);
  }

  #exchange(request: http.ClientRequest, body: string | undefined, deadline: number): Promise<string> {
    const timer = after(deadline - performance.now(), () => request.destroy(new Error("it took too long")));
    return new Promise<string>((resolve, reject) => {
      request.on("error", reject).on("response", (response) => void read(response).then(resolve, reject));
      request.end(body);
    }).finally(() => {
      clearTimeout(timer);
    });
  }
}

function baseOf({ url }: Address): http.RequestOptions {
  return urlToHttpOptions(new URL(url));
}

/** The body of a success. */
export function read(response: http.IncomingMessage): Promise<string> {
  return new Promise((resolve, reject) => {
    let text = "";
    response.setEncoding("utf8").on("data", (chunk: string) => (text += chunk));
    response.on("error", reject).on("end", () => {
      const status = response.statusCode ?? 0;
      if (status < 300) resolve(text);
      else reject(refusal(status, text));
    });
  });
}

function refusal(status: number, text: string): ApiError {
  try {
    const { message, code } = JSON.parse(text) as Record<string, unknown>;
    if (typeof message === "string" && typeof code === "string") return new ApiError(message, code, status);
  } catch {
    // It is a proxy's page, or another program's.
  }
  return new ApiError(`the reply, of status ${status}, is not a Wakeloop server's`, "unexpected", status);
}
