/** Makes any agent loop proactive: it wakes by itself, pursues goals, and acts within rules. */

export * from "./errors.js";
export { describe as describeError } from "./faults.js";
export {
  type Call,
  currentCall,
  currentWake,
  governingWake,
  type Running,
  ungoverned,
} from "./govern/context.js";
export type { Permit, Stored } from "./govern/envelope.js";
export { type Arguments, type Cap, modelSchema, type Rules } from "./govern/rules.js";
export { type Called, type Governed, governed, Tool } from "./govern/tool.js";
export type { Events } from "./handle/events.js";
export type { Grace, Handle } from "./handle/handle.js";
export type { Decider, Page } from "./handle/ledger.js";
export type { Abortable } from "./handle/loops.js";
export type * from "./jobs.js";
export { binary } from "./link/embedded.js";
export type {
  Budget,
  Cadence,
  Calendar,
  Duration,
  Limits,
  Policy,
  Price,
  Profile,
  Table,
  Window,
} from "./options.js";
export { connect, type Options, proactive, type Server } from "./proactive.js";
export type * from "./records.js";
export type { ServerTool, ToolResult, Wake } from "./wake.js";
