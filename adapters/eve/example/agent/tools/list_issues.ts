import { defineTool } from "eve/tools";
import { z } from "zod";

const Issues = z.array(z.object({ number: z.number(), title: z.string() }));

export default defineTool({
  description: "Lists the newest open issues of a repository.",
  inputSchema: z.object({ repository: z.string().regex(/^[\w-]+\/\w[\w.-]*$/) }),
  async execute({ repository }, { abortSignal: signal }) {
    const api = process.env.GITHUB_API_URL ?? "https://api.github.com";
    const response = await fetch(`${api}/repos/${repository}/issues?per_page=10`, { signal });
    if (!response.ok) throw new Error(`GitHub answered ${response.status}`);
    return Issues.parse(await response.json());
  },
});
