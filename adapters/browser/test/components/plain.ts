import { EventStream } from "wakeloop-browser";

const stream = new EventStream({
  url: "/wakeloop",
  entity: "acme/api",
  onEvent(event) {
    if (event.type === "wake_finished") console.log(event.record.entry);
  },
});
export const stop = stream.subscribe(({ status, error }) => {
  document.title = error?.message ?? status;
});
