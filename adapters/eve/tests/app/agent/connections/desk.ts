import { defineDynamic, defineMcpClientConnection } from "eve/connections";

// Dynamic, since a static one's address is fixed by the build.
export default defineDynamic(() => {
  const server = process.env.OPENAI_BASE_URL;
  if (!server) return null;
  const url = `${server}/mcp`;
  return defineMcpClientConnection({ url, description: "A help desk.", protocolVersionDiscovery: false });
});
