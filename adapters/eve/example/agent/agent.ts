import { defineAgent } from "eve";

import { loop } from "./lib/loop.js";
import { model } from "./lib/model.js";

export default defineAgent(loop.configure({ model, modelContextWindowTokens: 128_000, defaultTools: false }));
