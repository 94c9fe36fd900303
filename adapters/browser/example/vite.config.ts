import { defineConfig } from "vite";

// The server allows no other origin, so the page reaches it through its own.
export default defineConfig({
  server: {
    proxy: {
      "/wakeloop/": {
        target: process.env.WAKELOOP_URL ?? "http://127.0.0.1:7717",
        rewrite: (path) => path.slice("/wakeloop".length),
        // Vite leaves the page's connection open when the server dies, and the page would wait out the silence.
        configure(proxy) {
          proxy.on("proxyRes", (reply, _request, response) => reply.on("error", () => response.destroy()));
        },
      },
    },
  },
});
