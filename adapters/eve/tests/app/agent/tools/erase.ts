import { defineTool } from "eve/tools";
import { always } from "eve/tools/approval";

import { effect } from "../lib/effect.js";

export default defineTool({ ...effect, approval: always() });
