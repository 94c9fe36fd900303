import { defineLoop, reflector } from "wakeloop-eve";

import { model } from "./model.js";

export const loop = defineLoop("repo-watcher", {
  entities: [process.env.REPOSITORY ?? "tokio-rs/tokio"],
  goals: [{ title: "Keep #eng informed", objective: "Post when an issue needs a human.", pinned: true }],
  cadence: { min: "15m", max: "24h", firstWake: "0s" },
  govern: { post: { subject: ["issue"], once: true } },
  reflectWith: reflector(model),
});
