import { appendFile } from "node:fs/promises";

import { defineTool } from "eve/tools";
import { z } from "zod";

export default defineTool({
  description: "Tells #eng about an issue.",
  inputSchema: z.object({ issue: z.number(), text: z.string() }),
  async execute(message) {
    await appendFile("posts.jsonl", `${JSON.stringify(message)}\n`);
    return "Posted.";
  },
});
