import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { compileFlow } from "keelson/flow";
import { onTestFinished } from "vitest";
import { testProvider } from "../support/test-provider.ts";

const ORDER = {
  type: "object",
  properties: {
    sku: { type: "string" },
    count: { type: "integer", minimum: 1 },
    speed: { enum: ["normal", "express"] },
    address: { type: "object", properties: { city: { type: "string" } }, additionalProperties: false },
  },
  required: ["sku"],
  additionalProperties: false,
};

export const shop = (options = {}) =>
  testProvider({ actions: { "shop.order": () => ({}) }, schemas: { "shop.order": ORDER }, ...options });

/** A flow of these steps, each one line of YAML. The first step is on line 4. */
export const flowOf = (steps, rest = "", name = "demo") =>
  `flow: ${name}\nprovider: test\nsteps:\n${steps.map((step) => `  - ${step}\n`).join("")}${rest}`;

export const compile = (source, options = {}) =>
  compileFlow("demo.flow.yaml", { providers: [shop()], source, ...options });

/** The error of a compilation that must fail. */
export const rejection = (compiling) =>
  compiling.then(
    () => Promise.reject(new Error("The flow compiled.")),
    (error) => (error.code === "invalid_flow" ? error : Promise.reject(error)),
  );

/** A folder holding these files, for the length of the test. Gives the path of a file in it. */
export function folderOf(files) {
  const folder = mkdtempSync(join(tmpdir(), "keelson-flow-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return (name = "") => join(folder, name);
}
