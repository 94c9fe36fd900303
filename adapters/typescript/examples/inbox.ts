/** What the examples' tools do: they read the files in inbox/, and post to posts.log. */

import { appendFile, mkdir, readdir, readFile } from "node:fs/promises";

export async function readInbox(): Promise<string> {
  await mkdir("inbox", { recursive: true });
  const files = (await readdir("inbox")).filter((name) => name.endsWith(".txt"));
  const texts = files.map(async (name) => `${name}: ${await readFile(`inbox/${name}`, "utf8")}`);
  return (await Promise.all(texts)).join("\n") || "The inbox is empty.";
}

export async function post({ text }: { text: string }): Promise<string> {
  await appendFile("posts.log", `${text}\n`);
  return "posted";
}
