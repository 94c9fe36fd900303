/** The server's names are in snake case, and ours in camel case. What users wrote stays as it is. */

import { isObject } from "../json.js";

const USERS_OWN = new Set([
  ...["data", "payload", "arguments", "result", "bound", "cursor", "seen", "schema", "parameters"],
  ...["receipt", "head", "bind", "env", "headers", "headers_env", "extra_body", "fixed"],
  ...["only_if", "unless", "succeeds_if", "unknown_if"],
]);
const TIME = /^(at|due|deadline|since|lease_until|\w+_at)$/;

export function toWire(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(toWire);
  if (!isObject(value) || value instanceof Date) return value;
  const entries = Object.entries(value).map(([name, inner]) => {
    const key = name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
    if (key === "govern" && isObject(inner)) {
      return [key, Object.fromEntries(Object.entries(inner).map(([tool, rules]) => [tool, toWire(rules)]))];
    }
    return [key, USERS_OWN.has(key) ? inner : toWire(inner)];
  });
  return Object.fromEntries(entries);
}

/** Times become dates. */
export function fromWire(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(fromWire);
  if (!isObject(value)) return value;
  const record: Record<string, unknown> = {};
  for (const [key, inner] of Object.entries(value)) {
    const name = key.includes("_") ? key.replace(/_(.)/g, (_, letter: string) => letter.toUpperCase()) : key;
    if (USERS_OWN.has(key)) record[name] = inner;
    else record[name] = typeof inner === "string" && TIME.test(key) ? new Date(inner) : fromWire(inner);
  }
  return record;
}
