/** The tools with which a wake's model keeps its goals and sets its pace. The core decides what it may change. */

import type { Priority, Wake } from "wakeloop";

import type { Api, Tool } from "./host.js";
import { gateOf } from "./sessions.js";

interface Definition<Arguments = never> {
  description: string;
  properties: Record<string, object>;
  optional?: string[];
  run(wake: Wake, args: Arguments): Promise<string>;
}

const text = (description: string) => ({ type: "string", description });
const KEY = text("The goal's key, as in the report.");

const TOOLS: Record<string, Definition> = {
  list_goals: {
    description: "List your open goals, with their scratchpads.",
    properties: {},
    run: (wake) => Promise.resolve(JSON.stringify(wake.goals)),
  },
  add_goal: {
    description: "Add a goal to pursue in later wakes.",
    properties: {
      title: text("A few words."),
      objective: text("What to do."),
      done_when: text("How to tell that it is reached."),
      priority: { type: "string", enum: ["low", "normal", "high"] },
    },
    optional: ["done_when", "priority"],
    run(wake, goal: { title: string; objective: string; done_when?: string; priority?: Priority }) {
      const { title, objective, done_when: doneWhen, priority } = goal;
      wake.addGoal({ title, objective, doneWhen, priority });
      return confirm(wake, "Added.");
    },
  },
  note_goal: {
    description: "Replace a goal's scratchpad, which later wakes are shown.",
    properties: { key: KEY, scratchpad: text("All that you want to keep.") },
    run(wake, { key, scratchpad }: { key: string; scratchpad: string }) {
      wake.note(key, scratchpad);
      return confirm(wake, "Noted.");
    },
  },
  complete_goal: {
    description: "Close a goal that has been reached. A pinned one can't be closed.",
    properties: { key: KEY },
    run(wake, { key }: { key: string }) {
      wake.editGoal(key, { status: "completed" });
      return confirm(wake, "Completed.");
    },
  },
  set_cadence: {
    description: "Say when to wake next. The wait is kept within the limits that you were given.",
    properties: { wait: text('Such as "30m" or "2d".'), reason: text("Why then.") },
    async run(wake, { wait, reason }: { wait: string; reason: string }) {
      wake.nextIn(wait, reason);
      await wake.flush();
      return "Proposed.";
    },
  },
};

/** Only a wake's session is given them. */
export function registerTools(api: Api): void {
  api.registerTool(
    (session) => {
      const wake = gateOf(session)?.wake;
      return wake ? Object.entries(TOOLS).map(([name, definition]) => tool(name, definition, wake)) : [];
    },
    { names: Object.keys(TOOLS) },
  );
}

function tool(name: string, definition: Definition, wake: Wake): Tool {
  const { description, properties, optional = [] } = definition;
  const required = Object.keys(properties).filter((it) => !optional.includes(it));
  return {
    ...{ name, label: name, description, parameters: { type: "object", properties, required } },
    catalogMode: "direct-only",
    // Each must get the answer to its own change.
    executionMode: "sequential",
    async execute(_id, args) {
      return { content: [{ type: "text", text: await definition.run(wake, args as never) }], details: {} };
    },
  };
}

const told = new WeakMap<Wake, readonly string[]>();

/** Says why a change was refused, if it was. The core lists all of the wake's refusals so far. */
async function confirm(wake: Wake, success: string): Promise<string> {
  const refusals = await wake.flush();
  const fresh = [...refusals];
  for (const old of told.get(wake) ?? []) if (fresh.includes(old)) fresh.splice(fresh.indexOf(old), 1);
  told.set(wake, refusals);
  return fresh.join("\n") || success;
}
