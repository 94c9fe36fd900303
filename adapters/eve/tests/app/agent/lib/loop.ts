import { defineLoop } from "wakeloop-eve";

export const loop = defineLoop("tested", {
  goals: [{ title: "Watch", objective: "Keep watch.", pinned: true }],
  cadence: { min: "15m", max: "24h", firstWake: "0s" },
  limits: { lease: "10s" },
  govern: {
    send: { subject: ["to"], caps: [{ limit: 2, per: "wake" }] },
    refund: { approval: true },
    erase: {},
    jot: {},
    desk__reply: { once: true, unlisted: true },
    ...(process.env.MISSPELL ? { sned: {} } : {}),
  },
});
