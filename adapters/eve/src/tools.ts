/** The tools with which a model keeps its goals and sets its pace. Only a wake's sessions see them. */

import { defineDynamic, defineTool } from "eve/tools";
import { Denied, type Wake } from "wakeloop";

import { turnOf } from "./running.js";
import type { Turn } from "./turn.js";

/** A tool whose parameters, given with their descriptions, are all required strings. */
function tool<Name extends string>(
  description: string,
  parameters: Record<Name, string>,
  run: (input: Record<Name, string>, turn: Turn) => unknown,
) {
  const properties = Object.fromEntries(
    Object.entries<string>(parameters).map(([name, description]) => [name, { type: "string", description }]),
  );
  return defineTool({
    description,
    inputSchema: { type: "object", properties, required: Object.keys(parameters) },
    execute(input, { session }) {
      const turn = turnOf(session);
      if (typeof turn !== "object") throw new Denied("Not done: the wake is over.");
      return run(input as Record<Name, string>, turn);
    },
  });
}

/** Sends a change now, so that the model hears if it is refused. */
async function saved(wake: Wake): Promise<object> {
  const warnings = await wake.flush();
  return warnings.length > 0 ? { warnings } : { saved: true };
}

const key = "The goal's key, as list_goals gives it.";

const all = {
  list_goals: tool("Lists your open goals, with your notes on each.", {}, (_, { wake }) =>
    wake.goals.map(({ key, title, objective, doneWhen, priority, pinned, scratchpad }) => {
      return { key, title, objective, done_when: doneWhen, priority, pinned, scratchpad };
    }),
  ),
  add_goal: tool(
    "Adds a goal, which you will pursue in later wakes.",
    { title: "A short name.", objective: "What to do, and when it is done." },
    ({ title, objective }, { wake }) => {
      wake.addGoal({ title, objective });
      return saved(wake);
    },
  ),
  note_goal: tool(
    "Replaces your notes on a goal. Later wakes are shown them.",
    { key, scratchpad: "All that you must remember for it." },
    ({ key, scratchpad }, { wake }) => {
      wake.note(key, scratchpad);
      return saved(wake);
    },
  ),
  complete_goal: tool("Closes a goal that is done, unless it is pinned.", { key }, ({ key }, { wake }) => {
    wake.editGoal(key, { status: "completed" });
    return saved(wake);
  }),
  set_cadence: tool(
    "Sets how long to sleep after this wake, within the window that you were given.",
    { wait: 'Such as "45m", "6h" or "2d".', reason: "Why, in a few words." },
    ({ wait, reason }, { wake }) => {
      wake.nextIn(wait, reason);
      return saved(wake);
    },
  ),
  override_hold: tool(
    "Use this only after a call was held back and you were told that a reason lets it pass.",
    { tool: "The tool that was held back.", reason: "Why the call is needed all the same." },
    ({ tool, reason }, { calls }) => {
      calls.override(tool, reason);
      return `Now call ${tool} again.`;
    },
  ),
};

export const tools = defineDynamic(({ session }) => (turnOf(session) ? all : null));
