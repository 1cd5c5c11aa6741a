// Runs agent.toml with the real Anthropic client and the real MCP filesystem server. Only the model is a mock.
import assert from "node:assert/strict";
import { readFileSync, rmSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { LLMock } from "@copilotkit/aimock";
import { loadAgent, open } from "keelson";
import { memoryStore } from "keelson/testing";

const here = (name: string): string => fileURLToPath(new URL(name, import.meta.url));
const mock = new LLMock({ port: 0 }).loadFixtureFile(here("replies.json"));
await mock.start();

const librarian = await loadAgent(here("agent.toml"), { env: { MODEL_URL: mock.url } });
const engine = await open({ store: await memoryStore() });
const run = await engine.start(librarian, "Index the notes.");
for await (const part of run.tokens()) {
  if (part.type === "tool-call") console.log(`> ${part.tool}`);
  if (part.type === "text") process.stdout.write(part.delta);
}
await run.result();
const index = readFileSync(here("notes/INDEX.md"), "utf8");
console.log(`\n${index}`);
assert.match(index, /buoy 4/);

rmSync(here("notes/INDEX.md"));
await Promise.all([engine.close(), librarian.close(), mock.stop()]);
