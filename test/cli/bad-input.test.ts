import { readFileSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { LLMock } from "@copilotkit/aimock";
import { DatabaseSync } from "@photostructure/sqlite";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { commandsIn, quickScene, quickWorkspace, WORKFLOWS, workspace } from "./support.ts";

const LEDGER_SERVER = fileURLToPath(new URL("../tools/ledger-server.js", import.meta.url));
const model = new LLMock({ port: 0 });
beforeAll(() => model.start());
afterAll(() => model.stop());

const agentFile = (rest = "", url = model.url) => `model = "m"\n[llm]\nbase_url = "${url}"\n${rest}`;
const mcpServer = (...args) =>
  `[[mcp_servers]]\ncommand = ${JSON.stringify(process.execPath)}\nargs = ${JSON.stringify(args)}`;

/** A cause, a next move on a line of its own, and no stack. */
function expectRefusal({ code, stderr }, exitCode, cause) {
  expect(stderr).toMatch(cause);
  expect(stderr).toMatch(/^error: .+\n( {4}.+\n)* {2}\S/m);
  expect(stderr).not.toMatch(/^\s+at .*:\d+/m);
  expect(stderr.slice(stderr.indexOf("error: ")).length).toBeLessThan(700);
  expect(code).toBe(exitCode);
}

describe("a command that cannot start creates no store", () => {
  test.for([
    ["a broken agent file", "a.toml", () => 'model = "m\n', 1, /line 1/],
    ["an unknown key", "a.toml", () => agentFile("max_retrys = 1"), 1, /max_retrys.*max_retries/],
    // This spelling of the mock's address does not count as local, so a key is needed.
    [
      "a missing key",
      "a.toml",
      () => agentFile('api_key_env = "NO_KEY"', `http://[::ffff:127.0.0.1]:${model.port}`),
      70,
      /export NO_KEY=/,
    ],
    [
      "an MCP server that dies at once",
      "a.toml",
      () => agentFile(mcpServer("-e", "console.error('no config')")),
      70,
      /no config/,
    ],
    ["a module that throws", "w.mjs", () => 'throw new Error("no config");', 1, /w\.mjs.*no config/],
    ["a module with no definition", "w.mjs", () => "export const a = 1;", 1, /nothing that can be run/],
    ["a file of another kind", "p.json", () => '{"name":"p"}', 1, /not a module, an agent file/],
  ])("%s", async ([, name, content, exitCode, cause]) => {
    const sh = quickWorkspace();
    expectRefusal(await sh.keelson("run", sh.write(name, content()), "--input", '"Go."'), exitCode, cause);
    expect(sh.read("keelson.db")).toBe("");
  });

  test.for([
    [["run", WORKFLOWS, "--input", "Sort it"], 1, /--input '"Sort it"'/],
    [["run", WORKFLOWS, "--input", '{"id":12345678901234567891}'], 1, /would round/],
    [["run", WORKFLOWS, "--input", '{"cents":5,"cents":500}'], 1, /Duplicate key 'cents'/],
    [["run", WORKFLOWS, "--name", "reveiw"], 64, /--name review/],
    [["run", WORKFLOWS, "--name", "pay", "--stop-at", "charge"], 64, /only for a flow/],
    [["run", WORKFLOWS, "--name", "echo", "--param", "a=1"], 64, /--param is for flow files/],
    [["run", WORKFLOWS, "--max-time", "10"], 64, /a number and a unit/],
    [["histroy", "r"], 64, /Did you mean history/],
    [["list"], 70, /no store at keelson\.db/],
  ])("%j", async ([args, exitCode, cause]) => {
    const sh = quickWorkspace();
    expectRefusal(await sh.keelson(...args), exitCode, cause);
    expect(sh.read("keelson.db")).toBe("");
  });
});

quickScene("a wrong answer is refused and the request stays open for a file saved on Windows", async (sh) => {
  await sh.keelson("run", WORKFLOWS, "--name", "review", "--id", "r");
  const wrong = await sh.keelson("resume", "r", "--input", '{"ship":"yes"}', "--json");
  expectRefusal(wrong, 1, /ship must be boolean/);
  expect(wrong.json.error.code).toBe("invalid_answer");
  sh.write("answer.json", '\ufeff{\r\n\t"ship": true\r\n}\r\n');
  expect((await sh.keelson("resume", "r", "--input", "@answer.json")).code).toBe(0);
});

test("a module that logs, and leaves a rejection unhandled, still gives one JSON error and no failed run", async () => {
  const crashed = await workspace().keelson("run", WORKFLOWS, "--name", "careless", "--json");
  expectRefusal(crashed, 70, /Never awaited\.\n.*workflows\.js/);
  expect(crashed.json.error.code).toBe("uncaught_error");
});

quickScene("a foreign or damaged database is refused and left as it was", async (sh) => {
  sh.write("notes.db", "Not a database.\n".repeat(100));
  const other = new DatabaseSync(sh.path("other.db"));
  other.exec("CREATE TABLE customers (name TEXT)");
  other.close();
  await sh.keelson("run", WORKFLOWS, "--name", "values");
  const good = readFileSync(sh.path("keelson.db"));
  writeFileSync(sh.path("torn.db"), Buffer.from(good).fill(0xff, 4096));
  writeFileSync(sh.path("edited.db"), good.toString("latin1").replace('"tool":"make"', '"tool":"fake"'), "latin1");
  const causes = {
    "notes.db": /not a SQLite database/,
    "other.db": /not a Keelson store|another/,
    "torn.db": /is damaged/,
  };
  for (const [store, cause] of Object.entries(causes)) {
    const before = readFileSync(sh.path(store));
    expectRefusal(await sh.keelson("run", WORKFLOWS, "--name", "echo", "--store", store), 70, cause);
    expect(readFileSync(sh.path(store)).equals(before)).toBe(true);
  }
  expect(await sh.keelson("verify", "--json")).toMatchObject({ code: 0, json: { ok: true, runs: 1 } });
  expect(await sh.keelson("verify", "--store", "edited.db", "--json")).toMatchObject({ code: 1, json: { ok: false } });
});

test("a disk that fills up stops the run, which then carries on with no write repeated", async () => {
  const sh = quickWorkspace({ KEELSON_LEASE_MS: "1000" });
  const full = await sh.shell(`ulimit -f 700; keelson run '${WORKFLOWS}' --name hoard --quiet`);
  expectRefusal(full, 70, /Free some disk space/);
  expect(sh.lines("effects").length).toBeGreaterThan(0);
  expect(sh.lines("effects").length).toBeLessThan(30);
  expect(await sh.paste(commandsIn(full.stderr)[0])).toMatchObject({ code: 0, stdout: "kept\n" });
  expect(sh.lines("effects")).toEqual(Array.from({ length: 30 }, (_, at) => `sent ${at}`));
});

quickScene("an export that cannot be written fails, and a reader that leaves early does not", async (sh) => {
  await sh.keelson("run", WORKFLOWS, "--name", "hoard", "--id", "r", "--quiet");
  expectRefusal(await sh.shell("ulimit -f 100; keelson export r > r.jsonl"), 70, /could not be written/);
  expect(await sh.shell("set -o pipefail; keelson export r | head -c 1")).toMatchObject({ code: 0, stderr: "" });
});

quickScene(
  "an MCP server that dies in a write parks the run with its last words, and resolve carries it on",
  async (sh) => {
    model.onToolResult("call_1", { content: "Paid." });
    model.onMessage("Pay.", { toolCalls: [{ id: "call_1", name: "pay", arguments: '{"die":true}' }] });
    sh.write("a.toml", agentFile(mcpServer(LEDGER_SERVER, "ledger")));
    const parked = await sh.keelson("run", "a.toml", "--input", '"Pay."');
    expect(parked.code).toBe(3);
    expect(parked.stdout).toMatch(/needs_reconciliation[\s\S]*out of memory/);
    expect(parked.stdout + parked.stderr).not.toMatch(/^\s+at /m);
    expect(await sh.paste(commandsIn(parked.stdout)[0])).toMatchObject({ code: 0, stdout: "Paid.\n" });
    expect([sh.lines("ledger").length, model.getRequests().length]).toEqual([1, 2]);
  },
);

quickScene("a run whose model call failed prints the fork that tries it again", async (sh) => {
  const failed = await sh.keelson("run", sh.write("a.toml", agentFile()), "--input", '"Greet."');
  expect(failed).toMatchObject({ code: 1, stdout: expect.stringContaining("status 404") });
  model.onMessage("Greet.", { content: "Hello." });
  expect(await sh.paste(commandsIn(failed.stdout)[0])).toMatchObject({ code: 0, stdout: "Hello.\n" });
});
