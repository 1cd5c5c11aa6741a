import { existsSync, rmSync } from "node:fs";
import { LLMock } from "@copilotkit/aimock";
import { expect, it, onTestFinished } from "vitest";
import { commandsIn, quickWorkspace } from "../cli/support.ts";
import { holds, x } from "../flow/run-support.ts";
import { document, node, toolNode } from "./documents.ts";

const TOOLS = `import { appendFileSync } from "node:fs";
import { tool } from "keelson";
export const pay = tool({ name: "pay", execute: (who) => (appendFileSync("bank", who + "\\n"), who) });`;

const GRAPH = `schema_version: 1
nodes:
  - { kind: gate, payload: { id: approve, approval_schema: { type: array } } }
  - { kind: map, payload: { id: each, over: $, concurrency: 2, body: { kind: node, value: pay } } }
  - { kind: tool, payload: { id: pay, tool: pay } }
edges: [{ from: approve, to: each }]
`;

it("checks and draws a graph without its tools, but does not run it so", async () => {
  const sh = quickWorkspace();
  sh.write("pay.graph.yaml", GRAPH);
  const checked = await sh.keelson("check", "pay.graph.yaml", "--json");
  const drawn = await sh.keelson("check", "pay.graph.yaml", "--mermaid");
  const ran = await sh.keelson("run", "pay.graph.yaml");
  sh.write("bad.graph.yaml", GRAPH.replace("to: each", "to: eahc").replace("concurrency: 2", "concurrency: 0"));
  const faulty = await sh.keelson("check", "bad.graph.yaml");
  expect(checked).toMatchObject({
    code: 0,
    json: { name: "pay", hash: expect.stringMatching(/^sha256:/), node_count: 3 },
  });
  expect(drawn.stdout).toMatch(/^flowchart TD\n/);
  expect(ran).toMatchObject({ code: 1, stderr: expect.stringContaining("--tools MODULE") });
  expect(faulty).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/dangling_edge.*\n.*non_positive_concurrency/),
  });
});

it("resumes and forks a graph run once its file is gone", async () => {
  const sh = quickWorkspace();
  const files = [sh.write("pay.graph.yaml", GRAPH), "--tools", sh.write("tools.js", TOOLS)];
  expect((await sh.keelson("run", ...files, "--id", "p")).code).toBe(3);
  rmSync(sh.path("pay.graph.yaml"));
  expect((await sh.keelson("resume", "p", "--input", '["a","b"]', "--json")).json.output).toEqual(["a", "b"]);
  const dry = await sh.keelson("fork", "p", "--from-node", "each", "--dry-run");
  expect(dry.stdout).toContain("would send 2 writes again");
  expect(sh.lines("bank")).toHaveLength(2);
  expect((await sh.keelson("fork", "p", "--from-node", "each", "--acknowledge-writes", "all")).code).toBe(0);
  expect(sh.lines("bank").sort()).toEqual(["a", "a", "b", "b"]);
});

it.each([
  ["is still there", () => {}],
  ["is gone", (sh) => rmSync(sh.path("tools.js"))],
])("takes new tools in place of a recorded module that %s, also in the command that it prints", async (_, deploy) => {
  const sh = quickWorkspace();
  await sh.keelson("run", sh.write("pay.graph.yaml", GRAPH), "--tools", sh.write("tools.js", TOOLS), "--id", "p");
  deploy(sh);
  const edit = ["pay.graph.yaml", "--tools", sh.write("next.js", TOOLS.replace('"bank"', '"new-bank"'))];
  const unsupplied = await sh.keelson("check", "pay.graph.yaml", "--runs");
  expect(unsupplied).toMatchObject({ code: 1, stdout: "", stderr: expect.stringContaining("--tools MODULE") });
  expect((await sh.keelson("check", ...edit, "--runs")).stdout).toMatch(/^1 unfinished run of "pay" .*: none/);
  await sh.paste(commandsIn((await sh.keelson("resume", "p", ...edit, "--preview")).stdout)[0]);
  await sh.keelson("resume", "p", "--input", '["a"]');
  expect([sh.lines("bank"), sh.lines("new-bank")]).toEqual([[], ["a"]]);
});

it("finds an agent node's agent among the store's runs, or in a file", async () => {
  const sh = quickWorkspace();
  sh.write(
    "writer.js",
    `import { agent } from "keelson";
import { scriptedModel } from "keelson/testing";
export default agent({ name: "writer", model: scriptedModel(["written"]) });`,
  );
  const { hash } = (await sh.keelson("check", "writer.js", "--json")).json;
  const nodes = [{ kind: "agent", payload: { id: "write", agent_hash: hash } }];
  sh.write("g.json", JSON.stringify({ schema_version: 1, nodes }));
  expect((await sh.keelson("run", "g.json", "--agent", "writer.js", "--json")).json.output).toBe("written");
  await sh.keelson("run", "writer.js", "--input", '"go"');
  expect((await sh.keelson("run", "g.json", "--json")).json.output).toBe("written");
});

it("carries on with an agent file and a flow file, as they were when the run began", async () => {
  const mock = new LLMock({ port: 0 });
  mock.on({ predicate: ({ messages }) => JSON.stringify(messages).includes("Old prompt") }, { content: "old" });
  await mock.start();
  onTestFinished(() => mock.stop());
  const sh = quickWorkspace({ ANTHROPIC_API_KEY: "made-up" });
  const writeAgent = (prompt) =>
    sh.write("a.toml", `model = "m"\nsystem_prompt = "${prompt}"\n[llm]\nbase_url = "${mock.url}"`);
  const { hash } = (await sh.keelson("check", writeAgent("Old prompt"), "--json")).json;
  const invoke = { action: "proc.run", args: { argv: ["touch", x("params.name")] } };
  const params = { name: { schema: { type: "string" }, required: true } };
  const steps = [{ id: "touch", invoke, effect: "mutating", ...holds("steps.touch.output.exitCode == 0") }];
  sh.write("mark.flow.yaml", JSON.stringify({ flow: "mark", provider: "process", params, steps }));
  const nodes = [
    node("gate", "go", { approval_schema: {} }),
    node("agent", "write", { agent_hash: hash }),
    toolNode("mark", { input: { name: "$" } }),
  ];
  sh.write("g.json", JSON.stringify(document(nodes, "go>write", "write>mark")));
  const supplies = ["--agent", "a.toml", "--tools", "mark.flow.yaml", "--allow-exec", "touch"];
  expect(await sh.keelson("run", "g.json", ...supplies, "--id", "g")).toMatchObject({ code: 3 });
  writeAgent("New prompt");
  rmSync(sh.path("mark.flow.yaml"));
  expect(await sh.keelson("resume", "g", "--input", '"go"', "--json")).toMatchObject({
    json: { output: { verdict: "pass" } },
  });
  expect(existsSync(sh.path("old"))).toBe(true);
});
