import { defineConfig } from "vitest/config";
import { alias } from "../vitest.config.ts";

export default defineConfig({
  resolve: { alias },
  test: { include: ["conformance/**/*.test.ts"], globalSetup: ["test/support/build.ts"], testTimeout: 60_000 },
});
