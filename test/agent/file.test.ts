import { cpSync, readFileSync, rmSync } from "node:fs";
import { delimiter } from "node:path";
import { fileURLToPath } from "node:url";
import { LLMock } from "@copilotkit/aimock";
import { loadAgent } from "keelson";
import { describe, expect, onTestFinished, test } from "vitest";
import { quickWorkspace } from "../cli/support.ts";
import { anthropicWire } from "./anthropic-wire.ts";

const at = (path) => fileURLToPath(new URL(path, import.meta.url));
const PATH = at("../../node_modules/.bin") + delimiter + process.env.PATH;
const LEDGER = `[[mcp_servers]]\ncommand = '${process.execPath}'\nargs = ['${at("../tools/ledger-server.js")}', "ledger"]\n`;

/** An agent file whose model pays once and then repeats its system prompt. */
async function payer(input, more = "") {
  const { baseURL, requests } = await anthropicWire(({ turn, body, reply }) =>
    reply([
      turn === 0 ? { type: "tool_use", id: "t", name: "pay", input } : { type: "text", text: body.system[0].text },
    ]),
  );
  const sh = quickWorkspace();
  const write = (prompt) =>
    sh.write(
      "payer.toml",
      `model = "m"\nsystem_prompt = "${prompt}"\n[llm]\nbase_url = "${baseURL}"\n${LEDGER}${more}`,
    );
  return { sh, requests, write, file: write("Old prompt") };
}

test.each([
  ["agent.toml", "/v1/messages"],
  ["local.toml", "/v1/chat/completions"],
])("the example %s, killed and resumed, makes no finished model call again", async (file, path) => {
  const mock = new LLMock({ port: 0 });
  const turns = [];
  let running;
  const killAtThirdTurn = ({ messages }) => {
    turns.push(messages.filter(({ role }) => role === "assistant").length);
    if (turns.length === 3) running.child.kill("SIGKILL");
    return false;
  };
  mock.on({ predicate: killAtThirdTurn }, { content: "" }).loadFixtureFile(at("../../examples/librarian/replies.json"));
  await mock.start();
  onTestFinished(() => mock.stop());
  const sh = quickWorkspace({ PATH, MODEL_URL: mock.url, ANTHROPIC_API_KEY: "" });
  cpSync(at("../../examples/librarian"), sh.path("librarian"), {
    recursive: true,
    filter: (name) => !name.endsWith("INDEX.md"),
  });
  running = sh.start("run", `librarian/${file}`, "--id", "index", "--input", '"Index the notes."');
  expect(await running.done).toMatchObject({ signal: "SIGKILL" });
  const resumed = await sh.keelson("resume", "index", "--json");
  expect(resumed).toMatchObject({ code: 0, json: { output: "I indexed two notes in INDEX.md." } });
  expect(turns).toEqual([0, 1, 2, 2, 3]);
  expect(sh.read("librarian/notes/INDEX.md")).toContain("buoy 4");
  const last = mock.getRequests().at(-1);
  expect(last.path).toBe(path);
  expect(JSON.stringify(last.body)).toContain("Spares are in the lower store.");
});

test("a run whose file is gone resumes from the store, under its recorded prompt", async () => {
  const { sh, file } = await payer({ amount: 5 }, 'approval = ["pay"]');
  expect((await sh.keelson("run", file, "--id", "r", "--input", '"go"')).code).toBe(3);
  rmSync(sh.path(file));
  const resumed = await sh.keelson("resume", "r", "--input", '{"approved":true}', "--json");
  expect(resumed.json.output).toBe("Old prompt");
  expect(sh.lines("ledger")).toHaveLength(1);
});

test("resume with the edited file previews the change and then adopts it", async () => {
  const { sh, file, write } = await payer({ amount: 5 }, 'approval = ["pay"]');
  await sh.keelson("run", file, "--id", "r", "--input", '"go"');
  write("New prompt");
  expect((await sh.keelson("resume", "r", file, "--preview")).stdout).toContain("instructions changed");
  const resumed = await sh.keelson("resume", "r", file, "--input", '{"approved":true}', "--json");
  expect(resumed.json.output).toBe("New prompt");
});

test("a plain resume reads the file that the run was last given, although its hash is the same", async () => {
  const { sh, file, requests } = await payer({ amount: 5 }, 'approval = ["pay"]');
  await sh.keelson("run", file, "--id", "r", "--input", '"go"');
  await sh.keelson("resume", "r", sh.write("moved.toml", sh.read(file).replace('"ledger"', '"other"')));
  expect((await sh.keelson("resume", "r", "--input", '{"approved":true}')).code).toBe(0);
  expect([sh.lines("ledger").length, sh.lines("other").length, requests.length]).toEqual([0, 1, 2]);
});

test("a run is cancelled although its MCP server no longer starts", async () => {
  const { sh, file } = await payer({ amount: 5 }, 'approval = ["pay"]');
  await sh.keelson("run", file, "--id", "r", "--input", '"go"');
  sh.write(file, sh.read(file).replace("ledger-server.js", "gone.js"));
  expect(await sh.keelson("cancel", "r", "--json")).toMatchObject({ code: 0, json: { status: "cancelled" } });
  expect(sh.lines("ledger")).toEqual([]);
});

test("a locked agent refuses a server that has drifted, and shows the difference", async () => {
  const { sh, file, requests } = await payer({ amount: 5 });
  expect((await sh.keelson("lock", file)).code).toBe(0);
  await (await loadAgent(sh.path(file))).close();
  sh.write("ledger.v2", "");
  const refused = await sh.keelson("run", file, "--input", '"go"');
  expect(refused.code).toBe(70);
  expect(refused.stderr).toContain('pay: inputSchema.properties.amount.type was "number", is "string"');
  expect(requests).toEqual([]);
});

test.each([
  'env = { BANK = "made-up-password" }',
  `only = []\n${LEDGER.replace('"ledger"', '"made-up-password-0123456789"')}`,
])("a file that may hold a secret is not copied into the store (%#)", async (more) => {
  const { sh, file } = await payer({ amount: 5 }, more);
  expect((await sh.keelson("run", file, "--input", '"go"')).code).toBe(0);
  expect(readFileSync(sh.path("keelson.db"), "latin1") + sh.read("keelson.db-wal")).not.toContain("made-up-password");
});

test("a missing key is refused before a run is made", async () => {
  const sh = quickWorkspace();
  const file = sh.write(
    "a.toml",
    'model = "m"\n[llm]\nbase_url = "https://model.invalid"\napi_key_env = "NO_SUCH_KEY"',
  );
  const refused = await sh.keelson("run", file, "--input", '"go"');
  expect(refused.code).toBe(70);
  expect(refused.stderr).toMatch(/NO_SUCH_KEY is not set[\s\S]*export NO_SUCH_KEY=/);
  expect(sh.read("keelson.db")).toBe("");
  expect((await sh.keelson("check", file)).stdout).toContain("sha256:");
});

describe("an agent file", () => {
  const load = (name, content) => {
    const sh = quickWorkspace();
    return loadAgent(sh.path(sh.write(name, content)), { env: { ANTHROPIC_API_KEY: "unused" } });
  };

  test("gives one hash as TOML, as JSON, and as Windows saves it", async () => {
    const toml = 'model = "m"\nsystem_prompt = """\nOne\nTwo"""\n';
    const { hash } = await load("a.toml", toml);
    expect((await load("a.toml", `\ufeff${toml.replaceAll("\n", "\r\n")}`)).hash).toBe(hash);
    expect((await load("a.json", '{"model":"m","system_prompt":"One\\nTwo"}')).hash).toBe(hash);
  });

  test("in JSON cannot lose a limit to a key that is given twice", async () => {
    await expect(load("a.json", '{"model":"m","budgets":{"steps":1},"budgets":{}}')).rejects.toThrow("Duplicate key");
  });

  test.each([
    ['model = "m"\n[mcp_servers]\ncommand = "x"', "[[mcp_servers]]"],
    ["", "model: is missing"],
    ['model = "m', "line 1"],
    ['model = "m"\nsystem_promt = "Hi"', 'did you mean "system_prompt"?'],
    ['model = "m"\n[budgets]\nsteps = "5"', "without quotes"],
    ['model = "m"\n[budgets]\ncost_usd = 1', "no price"],
    ['model = "m"\nsystem_prompt_path = "absent.md"', "Cannot read"],
    ['model = "m"\n[llm]\napi_key_env = "sk-ant-123"', "not its value"],
    ['model = "m"\n[llm]\nprovider = "openai-compatible"', "no http:// or https:// URL"],
    ['model = "m"\n[[mcp_servers]]\ncommand = "keelson-no-such-command"', "Cannot connect"],
  ])("is refused with its cause and a next move: %j", async (content, words) => {
    await expect(load("a.toml", content)).rejects.toMatchObject({
      message: expect.stringContaining(words),
      hint: expect.any(String),
    });
  });
});
