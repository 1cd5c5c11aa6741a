import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { agent } from "../src/agent/agent.ts";
import { loadAgentFile } from "../src/agent/file/load.ts";
import { parseAgentFile } from "../src/agent/file/schema.ts";
import { scriptedModel } from "../src/testing/scripted-model.ts";
import { tool } from "../src/tools/tool.ts";
import { dataPath } from "./data.ts";

const read = (...parts) => readFileSync(dataPath("salvor", ...parts), "utf8");
const tomlIn = (folder) => readdirSync(dataPath("salvor/agents", folder)).filter((name) => name.endsWith(".toml"));
const offline = { needsKey: false, connect: false };

test.each(tomlIn("valid"))("%s parses to its recorded form, which parses to itself", (name) => {
  const expected = read("agents/valid", name.replace(/toml$/, "json"));
  expect(parseAgentFile(read("agents/valid", name), name)).toEqual(JSON.parse(expected));
  expect(parseAgentFile(expected, "agent.json")).toEqual(JSON.parse(expected));
});

const FAULTS = {
  "both_output_schemas.toml": "output_schema or output_schema_path",
  "both_prompts.toml": "system_prompt or system_prompt_path",
  "both_transports.toml": "either command or url",
  "idempotency_path.toml": "idempotency_keys.pay_claim: must be a dotted path",
  "no_transport.toml": "either command or url",
  "not_toml.toml": "line 2",
  "unknown_field.toml": 'budgets: unknown key "step" (did you mean "steps"?)',
  "wasm_without_effect.toml": "wasm_tools[0].effect",
};

test.each(tomlIn("invalid"))("%s is refused for its fault", async (name) => {
  await expect(loadAgentFile(dataPath("salvor/agents/invalid", name), offline)).rejects.toMatchObject({
    code: "invalid_agent_file",
    message: expect.stringContaining(FAULTS[name]),
  });
});

test("a well-formed file with WebAssembly tools is refused for having them", async () => {
  const loading = loadAgentFile(dataPath("salvor/agents/valid/wasm_tools.toml"), offline);
  await expect(loading).rejects.toThrow("does not run wasm_tools");
});

const vectors = JSON.parse(read("vectors/hashes.json")).agent_def_hash;

test.each(vectors)("agent_def_hash of $name, defined in code", ({ agent: { budgets = {}, ...file }, tools, hash }) => {
  const { steps, tokens, wall_time_seconds } = budgets;
  const defined = agent({
    name: "any",
    model: scriptedModel([], { modelId: file.model }),
    instructions: file.system_prompt,
    budget: { steps, tokens, wallTime: wall_time_seconds && `${wall_time_seconds}s` },
    tools: tools.map(({ input_schema, ...rest }) => tool({ ...rest, inputSchema: input_schema, execute: () => null })),
  });
  expect(defined.hash).toBe(hash);
});

test.each(vectors.filter(({ tools }) => tools.length === 0))("agent_def_hash of $name, from a file", async (vector) => {
  const dir = mkdtempSync(join(tmpdir(), "keelson-agent-"));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  writeFileSync(join(dir, "agent.json"), JSON.stringify(vector.agent));
  expect((await loadAgentFile(join(dir, "agent.json"), offline)).hash).toBe(vector.hash);
});
