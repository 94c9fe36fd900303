/** What an agent, a source and reflection's model are given, and what they return. */

import type { Governed, Tool } from "./govern/tool.js";
import type { Usage } from "./records.js";
import type { Wake } from "./wake.js";

export type Awaitable<T> = T | PromiseLike<T>;

/** What an agent said at the end, and whether it found that something had changed. */
export interface Output {
  text: string;
  changed?: boolean;
}

/** Any function of a wake. The wake lasts until its promise settles. */
export interface Agent {
  (wake: Wake): Awaitable<string | Output | undefined> | Awaitable<void>;
  /** Governed tools that count as the `tools` of `proactive`. */
  tools?: readonly (Tool | Governed)[];
}

/** What a source is asked. */
export interface Look {
  entity: string;
  data: unknown;
  /** What the last look returned, or `null` at first. */
  cursor: unknown;
  /** How many bytes of news fit. */
  room: number;
  abortSignal: AbortSignal;
}

/** What a source found. With no `news` nothing has changed, and `more` asks for another look soon. */
export interface Seen {
  cursor: unknown;
  news?: unknown;
  more?: boolean;
}

/** A cheap look at the world. If it could not look, it throws. */
export type Source = (look: Look) => Awaitable<Seen>;

/** What reflection asks of a model. The reply should be JSON that fits `schema`. */
export interface Prompt {
  system: string | null;
  /** The system prompt with the schema in words, for a call that does not enforce one. */
  systemWithSchema: string;
  messages: { role: "user" | "assistant"; content: string }[];
  schema: Record<string, unknown> | null;
  maxTokens: number | null;
  abortSignal: AbortSignal;
}

/** A model's reply. `cutOff` says that it met the token limit. */
export interface Completion {
  text: string;
  usage?: Usage;
  cutOff?: boolean;
}

/** Your own client, for reflection. Prices and records know it by `name`. */
export interface Model {
  name: string;
  complete(prompt: Prompt): Awaitable<Completion | string>;
}
