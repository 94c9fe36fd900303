export { type ErrorCode, StreamError } from "./error.js";
export type { WakeloopEvent } from "./event.js";
export type { Options } from "./options.js";
export type * from "./records.js";
export { EventStream, type State, type Status } from "./stream.js";
