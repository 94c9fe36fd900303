#!/usr/bin/env node
/** `npx wakeloop` runs the package's binary. */

import { spawn } from "node:child_process";
import { constants } from "node:os";

import { describe } from "./faults.js";
import { binary } from "./link/embedded.js";

function fail(error: unknown): void {
  console.error(`wakeloop: ${describe(error)}`);
  process.exitCode = 1;
}

try {
  const child = spawn(binary(), process.argv.slice(2), { stdio: "inherit" }).on("error", fail);
  child.on(
    "exit",
    (status, signal) => (process.exitCode = signal ? 128 + constants.signals[signal] : (status ?? 1)),
  );
  process.on("SIGTERM", () => child.kill("SIGTERM"));
  // A terminal sends Ctrl-C to both, and a second one would end the binary's grace.
  process.on("SIGINT", () => process.stdin.isTTY || child.kill("SIGINT"));
} catch (error) {
  fail(error);
}
