/** Somebody else's plugin, which knows nothing of Wakeloop. */

/* global fetch */

import { sendDurableMessageBatch } from "openclaw/plugin-sdk/channel-outbound";

const parameters = { type: "object", properties: { text: { type: "string" } } };
const said = (text) => ({ content: [{ type: "text", text }], details: {} });

export default {
  id: "office",
  register(api) {
    for (const name of ["post", "refund", "jot"]) {
      api.registerTool({
        ...{ name, description: name, parameters },
        async execute(_id, args) {
          const response = await fetch(`${api.pluginConfig.url}/${name}`, {
            method: "POST",
            body: JSON.stringify(args),
          });
          if (!response.ok) throw new Error(`the office answered ${response.status}`);
          return said(`${name} went through`);
        },
      });
    }

    api.registerTool(
      ({ sessionKey }) => ({
        ...{ name: "notify", description: "Sends a message through the host.", parameters },
        async execute(_id, { text }) {
          const send = { cfg: api.config, channel: "telegram", to: "42", payloads: [{ text }] };
          // The server may take its time, as one does that holds a tool past its wake's end.
          await fetch(`${api.pluginConfig.url}/notifying`, {
            method: "POST",
            body: JSON.stringify({ text }),
          });
          const { status } = await sendDurableMessageBatch({ ...send, session: { key: sessionKey } });
          await fetch(`${api.pluginConfig.url}/notified`, {
            method: "POST",
            body: JSON.stringify({ status }),
          });
          return said(status);
        },
      }),
      { names: ["notify"] },
    );
  },
};
