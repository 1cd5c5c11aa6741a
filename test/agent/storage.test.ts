import { randomBytes } from "node:crypto";
import { mkdtempSync, readdirSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { agent, open, tool } from "keelson";
import { scriptedModel } from "keelson/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import { openEngine } from "../support/engine.ts";
import { payloadsOf } from "./support.ts";

const KB = 1024;
const noise = (bytes) => randomBytes(bytes * 0.75).toString("base64");
const usage = { inputTokens: 1, outputTokens: 1 };

function reader({ turns, sizeAt = () => 5 * KB, ...settings }) {
  const read = tool({ name: "read", effect: "read", execute: ({ turn }) => noise(sizeAt(turn)) });
  const model = scriptedModel(({ turn }) => ({
    usage,
    ...(turn < turns ? { calls: [{ tool: "read", input: { turn } }] } : { text: "done" }),
  }));
  return agent({ name: "reader", model, tools: [read], ...settings });
}

async function storedBytes(settings) {
  const dir = mkdtempSync(join(tmpdir(), "keelson-storage-"));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  const engine = await open({ store: join(dir, "runs.db") });
  await (await engine.start(reader({ instructions: noise(800 * KB), ...settings }), "go")).result();
  await engine.close();
  return readdirSync(dir).reduce((sum, name) => sum + statSync(join(dir, name)).size, 0);
}

test.each([
  [false, 1],
  [true, 2],
])("stored bytes grow with new content only (prompt recording: %s)", async (recordPrompts, copies) => {
  const [hundred, twoHundred] = [
    await storedBytes({ turns: 100, recordPrompts }),
    await storedBytes({ turns: 200, recordPrompts }),
  ];
  expect(twoHundred - hundred).toBeLessThan(100 * 5 * KB * copies * 1.8);
  expect(twoHundred).toBeLessThan((800 + 200 * 5) * KB * copies * 1.6);
});

test("a 20 MB result is stored once, although every later prompt holds it", async () => {
  const sizeAt = (turn) => (turn === 0 ? 20 * KB * KB : KB);
  expect(await storedBytes({ turns: 5, recordPrompts: true, sizeAt })).toBeLessThan(23 * KB * KB);
});

test("prompts are recorded only when asked for, each as what it adds to an earlier one", async () => {
  const engine = await openEngine();
  const intentsOf = async (settings) => {
    const run = await engine.start(reader({ turns: 1, instructions: "Read.", ...settings }), "go");
    await run.result();
    return payloadsOf(run, "ModelCallRequested");
  };
  const [plain] = await intentsOf({});
  expect(plain.request_body).toBeUndefined();
  vi.stubEnv("KEELSON_RECORD_PROMPTS", "YES");
  onTestFinished(() => vi.unstubAllEnvs());
  expect((await intentsOf({ recordPrompts: false }))[0].request_body).toBeUndefined();
  const [first, second] = await intentsOf({});
  expect(first).toMatchObject({
    request_hash: plain.request_hash,
    request_body: { model: "scripted", maxOutputTokens: 4096, messages: [{ content: "Read." }, { role: "user" }] },
  });
  expect(second).toMatchObject({
    request_base: { settings: first.seq, messages: first.seq, keep: 2 },
    request_body: { messages: [{ role: "assistant" }, { role: "tool" }] },
  });
});
