import { untrack } from "svelte";
import { derived, type Readable, toStore } from "svelte/store";

import { bound } from "./binding.js";
import { identity, type Options } from "./options.js";
import type { State } from "./stream.js";

/** A store of the stream's state. Changed options start a new stream, and `null` none. */
export function eventStore(options: () => Options | null = () => ({})): Readable<State> {
  return derived(
    toStore(() => identity(options())),
    (_identity, set) => bound(untrack(options), options).subscribe(set),
  );
}
