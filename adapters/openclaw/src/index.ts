/** An OpenClaw plugin: the agent wakes by itself, pursues goals, and acts within rules. */

import { registerHooks } from "./hooks.js";
import type { Api } from "./host.js";
import { service } from "./service.js";
import { settingsOf } from "./settings.js";
import { registerTools } from "./tools.js";

export default {
  id: "wakeloop",
  name: "Wakeloop",
  description: "Makes the agent proactive: it wakes by itself, pursues goals, and acts within rules.",
  /** OpenClaw calls this several times, and in its command line too, so it starts nothing. */
  register(api: Api): void {
    const settings = settingsOf(api);
    registerHooks(api, settings);
    registerTools(api);
    api.registerService(service(api, settings));
  },
};
