/** JavaScript's values as JSON and as text. */

import { inspect } from "node:util";

/** In UTF-16 units, so that it is within the 1 MiB that the server keeps. */
export const MAX_RESULT = 250_000;
/** The server reads no JSON that is nested much deeper. */
const MAX_DEPTH = 100;

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** A property of something that may not be an object. */
export function field(value: unknown, name: string): unknown {
  return (Object(value) as Record<string, unknown>)[name];
}

/** By itself, `JSON.stringify` throws on a bigint and gives `{}` for every map and set. */
function replacer(_key: string, value: unknown): unknown {
  if (typeof value === "bigint") return value.toString();
  if (value instanceof Map) return Object.fromEntries(value);
  return value instanceof Set ? [...value] : value;
}

export function encode(value: unknown): string {
  const text = (JSON.stringify(value, replacer) as string | undefined) ?? "null";
  // Half of a surrogate pair, as `slice` leaves of an emoji, is not JSON to the server.
  return text.replace(/\\(?:\\|ud[89a-f]..)/g, (escape) => (escape.length > 2 ? "\ufffd" : escape));
}

/** A copy that is made of JSON alone. */
export function plain(value: unknown): unknown {
  return JSON.parse(encode(value));
}

/** Any value as text for a model. */
export function textOf(value: unknown): string {
  if (typeof value === "string") return value;
  try {
    return encode(value);
  } catch {
    return inspect(value);
  }
}

export function cut(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length)}… [cut from ${text.length} characters]` : text;
}

/** An effect that has happened must be reported as done, whatever it returned. */
export function storable(result: unknown): unknown {
  const text = textOf(result);
  if (typeof result === "string" || text.length > MAX_RESULT) return cut(text, MAX_RESULT);
  try {
    const value: unknown = JSON.parse(text);
    return fits(value, MAX_DEPTH) ? value : text;
  } catch {
    return text;
  }
}

function fits(value: unknown, depth: number): boolean {
  if (typeof value !== "object" || value === null) return true;
  return depth > 0 && Object.values(value).every((inner) => fits(inner, depth - 1));
}
