import type { Options } from "./options.js";
import { EventStream } from "./stream.js";

/** A stream of these options that calls whichever `onEvent` is the latest. */
export function bound(options: Options | null, latest: () => Options | null): EventStream {
  return new EventStream(options && { ...options, onEvent: (event) => latest()?.onEvent?.(event) });
}
