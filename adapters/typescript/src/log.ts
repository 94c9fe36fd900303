import { describe } from "./faults.js";

/** Tells of trouble that has no caller to be thrown to. */
export function warn(what: string, error: unknown): void {
  console.warn(`wakeloop: ${what}: ${describe(error)}`);
}
