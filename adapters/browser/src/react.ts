import { useEffect, useMemo, useRef, useSyncExternalStore } from "react";

import { bound } from "./binding.js";
import { identity, type Options } from "./options.js";
import type { State } from "./stream.js";

/** The stream's state while the component is mounted. Changed options start a new stream, and `null` none. */
export function useEvents(options: Options | null = {}): State {
  const latest = useRef(options);
  useEffect(() => {
    latest.current = options;
  });
  const stream = useMemo(() => bound(options, () => latest.current), [identity(options)]);
  const state = () => stream.state;
  return useSyncExternalStore(stream.subscribe, state, state);
}
