import { connect, type Piece } from "./connection.js";
import { StreamError } from "./error.js";
import { parseEvent, type WakeloopEvent } from "./event.js";
import { type Options, settle } from "./options.js";

const FIRST_WAIT_MS = 500;
const LONGEST_WAIT_MS = 15_000;
const LONGEST_RETRY_AFTER_MS = 300_000;

/** `idle` is for `null` options. `ended` and `failed` are final, and only a run's stream ends. */
export type Status = "idle" | "connecting" | "live" | "reconnecting" | "ended" | "failed";

/** What a page shows. Each change makes a new one. */
export interface State {
  readonly status: Status;
  /** The latest events, oldest first. */
  readonly events: readonly WakeloopEvent[];
  /** How many `missed` events have come. When it rises, read again whatever you keep. */
  readonly missed: number;
  /** Why it is reconnecting, or has failed. */
  readonly error: StreamError | null;
}

/** A server's events. It is connected while it has subscribers, and later ones go on where it left off. */
export class EventStream {
  readonly #options: Options | null;
  readonly #listeners = new Set<(state: State) => void>();
  #state: State;
  #following: AbortController | undefined;
  #lastId: string | undefined;
  #serial = 0;

  constructor(options: Options | null = {}) {
    this.#options = options && { ...options };
    this.#state = { status: options ? "connecting" : "idle", events: [], missed: 0, error: null };
  }

  get state(): State {
    return this.#state;
  }

  /** Calls `listener` now and after each change, until the result is called. On a server it never connects. */
  readonly subscribe = (listener: (state: State) => void): (() => void) => {
    const guarded = (state: State) => {
      tell(listener, state);
    };
    this.#listeners.add(guarded);
    guarded(this.#state);
    if (this.#options && !this.#following && !this.#isOver() && typeof location !== "undefined") {
      this.#following = new AbortController();
      void this.#follow(this.#options, this.#following.signal);
    }
    return () => {
      this.#listeners.delete(guarded);
      if (this.#listeners.size > 0 || !this.#following) return;
      this.#following.abort();
      this.#following = undefined;
      if (!this.#isOver()) this.#update({ status: "connecting", error: null });
    };
  };

  async #follow(options: Options, stopped: AbortSignal): Promise<void> {
    const goesOn = () => !stopped.aborted && !this.#isOver();
    for (let wait = FIRST_WAIT_MS; goesOn(); wait = Math.min(2 * wait, LONGEST_WAIT_MS)) {
      const [from, since] = [this.#lastId, performance.now()];
      try {
        const settings = settle(options);
        await connect(settings, from, stopped, (pieces) => {
          this.#take(pieces, settings.keep, stopped);
        });
        if (goesOn()) this.#update({ status: "ended", error: null });
      } catch (thrown) {
        if (!goesOn()) return;
        const error = thrown instanceof StreamError ? thrown : new StreamError("invalid", String(thrown));
        // A server that accepts and then hangs up at once has not recovered.
        const held = this.#state.status === "live" && performance.now() - since > LONGEST_WAIT_MS;
        if (held || this.#lastId !== from) wait = FIRST_WAIT_MS;
        this.#update({ status: error.code === "unavailable" ? "reconnecting" : "failed", error });
        // Pages that lost the server together must not come back together.
        const spread = (wait * (1 + Math.random())) / 2;
        if (goesOn())
          await sleep(Math.max(spread, Math.min(error.retryAfterMs, LONGEST_RETRY_AFTER_MS)), stopped);
      }
    }
  }

  /** Makes one change of a whole chunk, so that catching up is few renders. */
  #take(pieces: Piece[], keep: number, stopped: AbortSignal): void {
    const fresh: WakeloopEvent[] = [];
    try {
      for (const piece of pieces) {
        // An id and its event go together, and only `onEvent` can stop us between pieces.
        if (stopped.aborted) break;
        if ("id" in piece) this.#lastId = piece.id;
        const event = "data" in piece && parseEvent(piece.data, this.#serial + 1);
        if (!event) continue;
        this.#serial = event.serial;
        fresh.push(event);
        tell(this.#options?.onEvent, event);
      }
    } finally {
      this.#show(fresh, keep, stopped);
    }
  }

  #show(fresh: WakeloopEvent[], keep: number, stopped: AbortSignal): void {
    let { status, events, missed } = this.#state;
    // Until there is a place to resume from, a cut would lose events unnoticed.
    if (this.#lastId !== undefined && !stopped.aborted) status = "live";
    if (this.#options?.run !== undefined && fresh.some(({ type }) => type === "run_ended")) status = "ended";
    if (fresh.length === 0 && status === this.#state.status) return;
    events = keep > 0 ? [...events, ...fresh].slice(-keep) : events;
    missed += fresh.filter(({ type }) => type === "missed").length;
    this.#update({ status, events, missed, error: null });
  }

  #update(change: Partial<State>): void {
    this.#state = { ...this.#state, ...change };
    for (const listener of this.#listeners) listener(this.#state);
  }

  #isOver(): boolean {
    return this.#state.status === "ended" || this.#state.status === "failed";
  }
}

/** A callback that throws is reported as the page's own error, and costs no one an event. */
function tell<T>(callback: ((value: T) => void) | undefined, value: T): void {
  try {
    callback?.(value);
  } catch (error) {
    reportError(error);
  }
}

function sleep(ms: number, stopped: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const wake = () => {
      clearTimeout(timer);
      stopped.removeEventListener("abort", wake);
      resolve();
    };
    const timer = setTimeout(wake, ms);
    stopped.addEventListener("abort", wake);
  });
}
