// Every source file keeps its place in dist. What `import "keelson"` needs is also joined into two chunks, because
// loading it as 160 modules would take twice as long as Node itself takes to start.
import { readdirSync } from "node:fs";
import { isAbsolute, resolve, sep } from "node:path";
import { build } from "rolldown";

const files = readdirSync("src", { recursive: true }).filter((name) => name.endsWith(".ts"));
let core;

function chunkOf(id, graph) {
  if (core === undefined) {
    core = new Set([resolve("src/index.ts")]);
    for (const module of core)
      for (const imported of graph.getModuleInfo(module)?.importedIds ?? []) core.add(imported);
  }
  if (!core.has(id)) return null;
  // The log's part stands alone, since it also runs in browsers.
  return id.startsWith(resolve("src/log") + sep) ? "core-log" : "core";
}

await build({
  input: Object.fromEntries(files.map((name) => [name.slice(0, -".ts".length), resolve("src", name)])),
  external: (id) => !id.startsWith(".") && !isAbsolute(id),
  platform: "node",
  preserveEntrySignatures: "allow-extension",
  output: {
    dir: "dist",
    chunkFileNames: "[name].js",
    minifyInternalExports: false,
    codeSplitting: { includeDependenciesRecursively: false, groups: [{ name: chunkOf, debugName: "core" }] },
  },
});
