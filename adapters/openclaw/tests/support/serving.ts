import { once } from "node:events";
import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";

/** Serves JSON requests on loopback, for as long as the tests run. Returns the URL. */
export async function serve(answer: (path: string, body: never, response: ServerResponse) => unknown) {
  const server = createServer((request, response) => {
    void text(request).then((body) => answer(request.url ?? "", JSON.parse(body || "{}") as never, response));
  });
  server.on("connection", (socket) => socket.unref());
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

export async function freePort(): Promise<number> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}
