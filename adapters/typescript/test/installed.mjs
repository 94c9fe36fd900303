// `package` runs this in an empty folder where nothing but the tarball is installed.

import assert from "node:assert/strict";

import { governed, proactive } from "wakeloop";

const post = governed(({ text }) => `posted ${text}`, { name: "post" });
const handle = await proactive("trial", () => post({ text: "hello" }), { quiet: true });
await handle.start("world");
const { acted, entry } = await handle.outcome(await handle.wake("world"));
await handle.shutdown();
assert.deepEqual([acted, entry], [true, "posted hello"]);
