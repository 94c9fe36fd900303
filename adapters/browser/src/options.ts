import { StreamError } from "./error.js";
import type { WakeloopEvent } from "./event.js";

/** Which events to read, and how. */
export interface Options {
  /** Where the server is mounted on the page's origin, such as `/wakeloop`. Default: the root. */
  url?: string;
  /** A bearer token. Without one, the dashboard's session is used. */
  token?: string;
  /** Only this agent's events. */
  agent?: string;
  /** Only the events of entities with this id. */
  entity?: string;
  /** Reads this standalone run of `agent` instead, from its first step to its end. */
  run?: string;
  /** How many of the latest events the state holds. Default: 200. */
  keep?: number;
  /** After how long a silent connection is replaced. The server speaks every 15 seconds. Default: 40,000. */
  silenceMs?: number;
  /** Hears each event once and in order, whatever `keep` is. */
  onEvent?: (event: WakeloopEvent) => void;
}

/** Options that were checked, with their defaults. */
export interface Settings {
  address: URL;
  headers: Headers;
  keep: number;
  silenceMs: number;
}

/** A timer that is set for longer fires at once. */
const LONGEST_TIMER = 2 ** 31 - 1;

/** Equal for options that mean the same stream, so that a new object or callback does not reconnect. */
export function identity(options: Options | null): string {
  return JSON.stringify(options, ["url", "token", "agent", "entity", "run", "keep", "silenceMs"]);
}

export function settle(options: Options): Settings {
  const { keep = 200, silenceMs = 40_000 } = options;
  if (!Number.isInteger(keep) || keep < 0) throw invalid("`keep` must be a whole number, 0 or more");
  if (!(silenceMs > 0 && silenceMs <= LONGEST_TIMER)) {
    throw invalid(`\`silenceMs\` must be above 0, and ${LONGEST_TIMER} at most`);
  }
  return { address: address(options), headers: headers(options), keep, silenceMs };
}

function address({ url, agent, entity, run }: Options): URL {
  const place = url || "/";
  const address = URL.canParse(place, location.href) ? new URL(place, location.href) : undefined;
  if (!address?.protocol.startsWith("http") || address.username || address.password || address.search) {
    throw invalid("`url` must be a path or an HTTP address, with no password or query");
  }
  const root = address.pathname.replace(/\/$/, "");
  if (run === undefined) {
    address.pathname = `${root}/v1/events`;
    if (agent !== undefined) address.searchParams.set("agent", agent);
    if (entity !== undefined) address.searchParams.set("entity", entity);
  } else {
    if (!agent || !run || entity !== undefined)
      throw invalid("`run` takes an id, an `agent` and no `entity`");
    address.pathname = `${root}/v1/agents/${encodeURIComponent(agent)}/runs/${encodeURIComponent(run)}/events`;
  }
  return address;
}

function headers({ token }: Options): Headers {
  const headers = new Headers({ accept: "text/event-stream" });
  if (token === undefined) return headers;
  // A blank token must not fall back on a session, which may see more.
  if (!/^[ -~]+$/.test(token.trim())) throw invalid("`token` is blank, or is not printable ASCII");
  headers.set("authorization", `Bearer ${token.trim()}`);
  return headers;
}

function invalid(message: string): StreamError {
  return new StreamError("invalid", message);
}
