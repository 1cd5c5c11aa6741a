import { createRequire } from "node:module";
import { describe, expect, it } from "vitest";
import { quickWorkspace } from "../cli/support.ts";
import { serve } from "../providers/support.ts";

const FILE_SERVER = createRequire(import.meta.url).resolve("@modelcontextprotocol/server-filesystem/dist/index.js");

const flowOf = (provider, steps, rest = "") =>
  `flow: demo\nprovider: ${provider}\n${rest}\nsteps:\n${steps.map((step) => `  - ${step}\n`).join("")}`;
const ASK = "{ id: ask, human: { mode: confirm, prompt: Go on?, decisions: [go, stop] }, timeout_ms: 600000 }";

const mailer = (type = "string", execute = "(args) => (sent.push(args), args)") => `
  import { provider } from "keelson/flow";
  const sent: unknown[] = [];
  const inputSchema = { type: "object", properties: { to: { type: "${type}" } } };
  export default provider({ name: "mail", actions: { send: { inputSchema, mutates: true, execute: ${execute} } } });
  export const samples = { write: { action: "send", count: () => sent.length } };`;
const SEND = flowOf("mail", ["{ id: send, invoke: { action: send, args: { to: ann } }, effect: mutating }"]);

describe("keelson run with a flow", () => {
  it("reaches a host once it is allowed, and keeps that and the params for a resume without the file", async () => {
    const sh = quickWorkspace();
    const server = await serve((_, response) => response.end("up"));
    const params = "params: { zip: { schema: { type: string } }, n: { schema: { type: number } } }";
    const ping = `{ id: ping, invoke: { action: http.request, args: { method: GET, url: "${server.url}", query: { zip: "\${{ params.zip }}", n: "\${{ params.n + 1 }}" } } }, effect: readonly, expect: [{ expr: "\${{ steps.ping.output.body == 'up' }}" }] }`;
    const given = ["--param", "zip=1.10", "--input", '{"n":2}'];

    const refused = await sh.keelson("run", sh.write("a.flow.yaml", flowOf("http", [ping], params)), ...given);
    expect(refused.code).toBe(1);
    expect(refused.stdout + refused.stderr).toContain(`--allow-host ${server.host}`);

    sh.write("a.flow.yaml", flowOf("http", [ASK, ping], params));
    expect((await sh.keelson("run", "a.flow.yaml", "--id", "r", ...given, "--allow-host", server.host)).code).toBe(3);
    sh.write("a.flow.yaml", "");
    expect((await sh.keelson("resume", "r", "--input", '{"decision":"go"}')).code).toBe(0);
    expect(server.requests.map(({ url }) => url)).toEqual(["/?n=3&zip=1.10"]);
  });

  it("remembers a host that a resume allowed", async () => {
    const sh = quickWorkspace();
    const server = await serve((_, response) => response.end());
    const ping = `{ id: ping, invoke: { action: http.request, args: { method: GET, url: "${server.url}" } }, effect: readonly }`;
    await sh.keelson("run", sh.write("a.flow.yaml", flowOf("http", [ASK, ping])), "--id", "r");
    expect((await sh.keelson("resume", "r", "--allow-host", server.host)).code).toBe(3);
    expect((await sh.keelson("resume", "r", "--input", '{"decision":"go"}')).code).toBe(0);
  });

  it("takes programs, tools and MCP servers from a settings module, with paths from its folder", async () => {
    const sh = quickWorkspace();
    sh.write("ops/notes/keep", "");
    sh.write(
      "ops/settings.ts",
      `import { tool } from "keelson";
       const shout = tool({ name: "shout", effect: "read", execute: async ({ text }, call) => text + (await call.secret("TAIL")).length });
       const mcp = [{ command: process.execPath, args: [${JSON.stringify(FILE_SERVER)}, "notes"] }];
       export const secrets = () => "made-up";
       export default { providers: { allowExec: ["cat"], tools: { tools: [shout], mcp } } };`,
    );
    const steps = [
      "{ id: a, invoke: { action: shout, args: { text: hi } }, effect: readonly }",
      `{ id: b, invoke: { action: write_file, args: { path: ${sh.path("ops/notes/n")}, content: "\${{ steps.a.output }}" } }, effect: mutating }`,
      `{ id: c, invoke: { action: proc.run, args: { argv: [cat, notes/n] } }, effect: readonly, expect: [{ expr: "\${{ steps.c.output.stdoutTail == 'hi7' }}" }] }`,
    ];
    const file = sh.write("a.flow.yaml", flowOf("[tools, process]", steps));
    const { code, json } = await sh.keelson("run", file, "--config", "ops/settings.ts", "--json");
    expect([code, json.verdict]).toEqual([0, "pass"]);
  });

  it("names a mistyped setting", async () => {
    const sh = quickWorkspace();
    sh.write("keelson.config.js", 'export default { providers: { browser: { allowHost: ["a.test"] } } };');
    const { code, stderr } = await sh.keelson("run", sh.write("a.flow.yaml", flowOf("http", [ASK])));
    expect([code, stderr]).toEqual([1, expect.stringContaining('Did you mean "allowHosts"?')]);
  });
});

describe("keelson lock and compile", () => {
  it("refuse a target that has drifted, and show how", async () => {
    const sh = quickWorkspace();
    const args = [sh.write("a.flow.yaml", SEND), "--provider", sh.write("mail.ts", mailer())];
    expect((await sh.keelson("lock", ...args)).code).toBe(0);
    expect((await sh.keelson("compile", ...args, "--out", "out/a.ir.json")).code).toBe(0);
    expect((await sh.keelson("run", "out/a.ir.json", ...args.slice(1))).code).toBe(0);

    args[2] = sh.write("later.ts", mailer("number"));
    const difference = 'send: inputSchema.properties.to.type was "string", is "number"';
    const refused = await sh.keelson("run", ...args);
    expect([refused.code, refused.stdout + refused.stderr]).toEqual([70, expect.stringContaining(difference)]);
    expect((await sh.keelson("lock", ...args)).stderr).toContain('"to" of send must be number');
    sh.write("a.flow.yaml", SEND.replace("ann", "7"));
    expect((await sh.keelson("lock", ...args)).stdout).toContain(difference);
  });

  it("lock an agent's MCP tools", async () => {
    const sh = quickWorkspace();
    const server = `[[mcp_servers]]\ncommand = ${JSON.stringify(process.execPath)}\nargs = ${JSON.stringify([FILE_SERVER, "."])}`;
    const { json } = await sh.keelson("lock", sh.write("agent.toml", `model = "m"\n${server}\n`), "--json");
    expect(JSON.parse(sh.read(json.path)).mcp_servers[0].map(({ name }) => name)).toContain("write_file");
  });
});

describe("keelson conformance", () => {
  it("passes a sound provider and fails one that sends twice", async () => {
    const sh = quickWorkspace();
    expect((await sh.keelson("conformance", "--provider", sh.write("good.ts", mailer()))).code).toBe(0);
    const twice = sh.write("twice.ts", mailer("string", "(args) => sent.push(args, args)"));
    const { code, stdout } = await sh.keelson("conformance", "--provider", twice);
    expect([code, stdout]).toEqual([1, expect.stringMatching(/^failed +sends a mutation once/m)]);
  });
});
