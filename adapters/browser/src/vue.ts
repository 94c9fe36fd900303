import { type MaybeRefOrGetter, type Ref, shallowRef, toValue, watch } from "vue";

import { bound } from "./binding.js";
import { identity, type Options } from "./options.js";
import { EventStream, type State } from "./stream.js";

/** The stream's state while the component or scope lives. Changed options start a new stream, and `null` none. */
export function useEvents(options: MaybeRefOrGetter<Options | null> = {}): Readonly<Ref<State>> {
  const latest = () => toValue(options);
  const state = shallowRef(new EventStream(latest()).state);
  watch(
    () => identity(latest()),
    (_now, _before, onCleanup) => {
      onCleanup(bound(latest(), latest).subscribe((next) => (state.value = next)));
    },
    { immediate: true },
  );
  return state;
}
