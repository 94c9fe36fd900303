/** Renders each component on a server, and prints the markup and how many requests that made. */

import { createElement } from "react";
import { renderToString as renderReact } from "react-dom/server";
import { render } from "svelte/server";
import { h } from "vue";
import { renderToString as renderVue } from "vue/server-renderer";

import { Wakes } from "./Wakes.js";
import SvelteWakes from "./Wakes.svelte";
import VueWakes from "./Wakes.vue";

let requests = 0;
globalThis.fetch = () => Promise.reject(new Error(`request ${++requests}`));

const props = { token: "secret", entity: "acme/api" };
const pages = [
  renderReact(createElement(Wakes, props)),
  await renderVue(h(VueWakes, props)),
  render(SvelteWakes, { props }).body,
];
process.once("beforeExit", () => {
  console.log(JSON.stringify({ pages, requests }));
});
