import { type AgentDefinition, defineAgent } from "eve";

import { loop } from "./lib/loop.js";
import { model } from "./lib/model.js";

const agent = {
  model,
  modelContextWindowTokens: 128_000,
  defaultTools: false,
  approval: ({ toolInput }) => toolInput?.to === "boss" && { type: "denied", reason: "Never the boss." },
} satisfies AgentDefinition;

export default defineAgent(process.env.FORGET_TO_CONFIGURE ? agent : loop.configure(agent));
