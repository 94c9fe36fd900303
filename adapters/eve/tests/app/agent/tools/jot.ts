import { defineTool } from "eve/tools";

import { effect } from "../lib/effect.js";

export default defineTool(effect);
