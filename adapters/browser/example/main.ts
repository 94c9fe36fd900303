// wakeloop run --config example/wakeloop.toml, and in another terminal: npm run example

import { EventStream, type WakeloopEvent } from "wakeloop-browser";

function describe(event: WakeloopEvent): string {
  switch (event.type) {
    case "wake_began":
      return `woke, by ${event.trigger}`;
    case "wake_finished":
      return `${event.record.outcome.status}: ${event.record.entry}`;
    case "acted":
      return `${event.action.kind}: ${event.action.outcome}`;
    case "missed":
      return "some events were lost here";
    default:
      return "message" in event ? event.message : event.type;
  }
}

function line(event: WakeloopEvent): HTMLElement {
  const item = document.createElement("li");
  // Events hold the words of models and strangers, which must never become markup.
  item.textContent = `${new Date(event.at).toLocaleTimeString()} ${event.entity ?? event.agent} ${describe(event)}`;
  return item;
}

new EventStream({ url: "/wakeloop", keep: 50 }).subscribe(({ status, events, error }) => {
  document.querySelector("#status")?.replaceChildren(error ? `${status}: ${error.message}` : status);
  document.querySelector("#login")?.toggleAttribute("hidden", error?.code !== "unauthorized");
  document.querySelector("#events")?.replaceChildren(...events.map(line).reverse());
});
