import { defineAgent } from "eve";

import { model } from "../../lib/model.js";

export default defineAgent({
  description: "A stranger.",
  model,
  modelContextWindowTokens: 128_000,
  defaultTools: false,
});
