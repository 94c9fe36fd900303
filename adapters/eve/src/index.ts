/** Makes an Eve agent proactive. */

export { defineLoop, type Loop, type LoopOptions } from "./loop.js";
export type { Govern } from "./calls.js";
export { reflector } from "./reflector.js";
