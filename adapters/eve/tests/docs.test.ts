import assert from "node:assert/strict";
import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

const read = (path: string) => readFileSync(join(import.meta.dirname, path), "utf8");

test("each snippet of the docs is a file of the example", () => {
  const files = globSync("../example/agent/**/*.ts", { cwd: import.meta.dirname }).map(read);
  const snippets = read("../../../docs/eve.md").match(/(?<=```ts\n)[^]*?(?=```)/g) ?? [];

  assert.ok(snippets.length > 0);
  for (const snippet of snippets) assert.ok(files.includes(snippet), snippet);
});
