/** The Anthropic SDK: a traced client for your own loop, a ready loop, and reflection. */

export { loop, type LoopOptions, reflector } from "./loop.js";
export { governed } from "./tool.js";
export { type AnyClient, traced } from "./trace.js";
