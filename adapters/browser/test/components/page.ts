/** What the tests' page can do. */

import { createElement, StrictMode } from "react";
import { flushSync as flushReact } from "react-dom";
import { createRoot } from "react-dom/client";
import { flushSync, mount, unmount } from "svelte";
import { fromStore, writable } from "svelte/store";
import { h, render } from "vue";
import { EventStream, type Options, type WakeloopEvent } from "wakeloop-browser";

import { Wakes } from "./Wakes.js";
import SvelteWakes from "./Wakes.svelte";
import VueWakes from "./Wakes.vue";

export type Props = Parameters<typeof Wakes>[0];

/** Each mounts a component, and gives a function that sets its props, or unmounts it with `null`. */
const frameworks = {
  react(first: Props) {
    const root = createRoot(document.body.appendChild(document.createElement("main")));
    const show = (props: Props | null) => {
      flushReact(() => {
        root.render(props && createElement(StrictMode, null, createElement(Wakes, props)));
      });
    };
    show(first);
    return show;
  },
  vue(first: Props) {
    const show = (props: Props | null) => {
      render(props && h(VueWakes, props), document.body);
    };
    show(first);
    return show;
  },
  svelte(first: Props) {
    const now = fromStore(writable(first));
    const props = {
      get token() {
        return now.current.token;
      },
      get entity() {
        return now.current.entity;
      },
    };
    const app = mount(SvelteWakes, { target: document.body, props });
    return (next: Props | null) => {
      if (next) now.current = next;
      else void unmount(app);
      flushSync();
    };
  },
};

function follow(options: Options | null, hear?: (event: WakeloopEvent) => void) {
  const heard: WakeloopEvent[] = [];
  const onEvent = (event: WakeloopEvent) => {
    heard.push(event);
    hear?.(event);
  };
  const stream = new EventStream(options && { url: "/wakeloop", ...options, onEvent });
  return { stream, heard, stop: stream.subscribe(() => undefined) };
}

const tools = { frameworks, follow };
declare global {
  var testing: typeof tools;
}
globalThis.testing = tools;
