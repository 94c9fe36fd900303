import { defineChannel, POST } from "eve/channels";

import { loop } from "../lib/loop.js";

const person = { authenticator: "tests", principalType: "user", principalId: "person", attributes: {} };
const stale = { ...person, authenticator: "wakeloop", attributes: { turn: "long gone" } };

export default defineChannel({
  routes: [
    POST("/eve/v1/tests/link", async () => Response.json((await loop.handle()).dashboardLink())),
    POST("/eve/v1/tests/chat", async (request, { from }) => {
      const message = await request.text();
      const delivery = await from(message).send(message, { auth: person });
      return Response.json((await delivery.result()).reply);
    }),
    POST("/eve/v1/tests/stale", async (_request, server) =>
      Response.json(await server.invokeTool("send", { to: "stale" }, { auth: stale })),
    ),
  ],
});
