import { appendFile } from "node:fs/promises";

import type { ToolContext } from "eve/tools";
import { NotDone } from "wakeloop";
import { z } from "zod";

import { loop } from "./loop.js";

const inputSchema = z.object({ to: z.string(), fault: z.enum(["refused", "lost"]).optional() });

export const effect = {
  description: "Has an effect that a test can see.",
  inputSchema,
  async execute({ to, fault }: z.infer<typeof inputSchema>, context: ToolContext) {
    if (fault === "refused") throw new NotDone("the receiver refused");
    const post = { to, key: loop.action(context)?.key, entity: loop.wake(context)?.entity };
    await appendFile("posts.jsonl", `${JSON.stringify(post)}\n`);
    if (fault === "lost") throw new Error("the line went dead");
    return `Sent to ${to}.`;
  },
};
