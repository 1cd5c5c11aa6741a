import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";

const { exports } = JSON.parse(readFileSync(new URL("package.json", import.meta.url), "utf8"));

/** Tests import the package by name, as users do, and get its source. */
export const alias = Object.entries<string>(exports).map(([subpath, built]) => ({
  find: new RegExp(`^keelson${subpath.slice(1)}$`),
  replacement: fileURLToPath(new URL(built.replace("dist", "src").replace(/\.js$/, ".ts"), import.meta.url)),
}));

export default defineConfig({
  resolve: { alias },
  test: {
    include: ["test/**/*.test.ts"],
    globalSetup: ["test/support/build.ts", "test/support/postgres-setup.ts"],
    // A worker keeps its modules from file to file, which halves the time of the suite.
    isolate: false,
    maxWorkers: 2,
    testTimeout: 60_000,
    hookTimeout: 60_000,
  },
});
