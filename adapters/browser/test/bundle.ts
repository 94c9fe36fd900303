import { svelte } from "@sveltejs/vite-plugin-svelte";
import vue from "@vitejs/plugin-vue";
import { build } from "vite";

/** Compiles the components, as an application would, and gives the script's path. */
export async function bundle(entry: "page" | "server"): Promise<string> {
  const outDir = `build/${entry}`;
  await build({
    logLevel: "error",
    plugins: [vue(), svelte({ configFile: false })],
    // Only React's development build mounts twice in strict mode.
    define: { "process.env.NODE_ENV": '"development"' },
    build: {
      outDir,
      minify: false,
      ssr: entry === "server",
      rolldownOptions: { input: `test/components/${entry}.ts`, output: { entryFileNames: "index.js" } },
    },
  });
  return `${outDir}/index.js`;
}
