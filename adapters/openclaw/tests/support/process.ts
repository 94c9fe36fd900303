/** The host and the core, each in a process group of its own and with a throwaway home. */

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, openSync, rmSync } from "node:fs";
import { join, resolve } from "node:path";

export const ADAPTER = resolve(import.meta.dirname, "../..");
export const TARGET = resolve(ADAPTER, "../../target");

/** An empty folder, which is left behind with its logs. */
export function freshHome(name: string): string {
  const home = join(TARGET, "openclaw/homes", name);
  rmSync(home, { recursive: true, force: true });
  mkdirSync(join(home, "tmp"), { recursive: true });
  return home;
}

export interface Running {
  status: Promise<number | null>;
  /** Signals all of its processes. */
  signal(signal: NodeJS.Signals): void;
  end(signal?: NodeJS.Signals): Promise<number | null>;
}

export function launch(home: string, log: string, [program = "", ...args]: string[], env: object): Running {
  const output = openSync(join(home, log), "a");
  const child = spawn(program, args, {
    cwd: home,
    detached: true,
    stdio: ["ignore", output, output],
    env: {
      ...{ PATH: process.env.PATH, HOME: home, TMPDIR: join(home, "tmp") },
      NODE_COMPILE_CACHE: join(TARGET, "openclaw/compiled"),
      // So that nothing but our own servers is reached.
      ...{ DO_NOT_TRACK: "1", OPENCLAW_NO_AUTO_UPDATE: "1", OPENCLAW_DISABLE_BONJOUR: "1" },
      ...{ OPENCLAW_NO_RESPAWN: "1", OPENCLAW_EXEC_SHELL_SNAPSHOT: "0", npm_config_offline: "true" },
      ...env,
    },
  });
  const status = once(child, "exit").then(() => child.exitCode);
  const signal = (signal: NodeJS.Signals) => {
    if (child.pid && child.exitCode === null && child.signalCode === null) process.kill(-child.pid, signal);
  };
  return {
    status,
    signal,
    end(how = "SIGKILL") {
      signal(how);
      return status;
    },
  };
}
