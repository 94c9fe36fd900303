/** LangGraph: a compiled graph as an agent, and reflection on a chat model. */

export { type Graph, wrap, type WrapOptions } from "./agent.js";
export { governed, type GraphRules, type GraphTool } from "./guard.js";
export { reflector } from "./reflect.js";
