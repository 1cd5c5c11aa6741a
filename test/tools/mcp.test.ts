import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { beforeEach, describe, expect, onTestFinished, test } from "vitest";
import { mcp } from "../../src/tools/mcp.ts";

const script = fileURLToPath(new URL("ledger-server.js", import.meta.url));
const call = { id: "run:4", idempotencyKey: "pay:é 1", signal: new AbortController().signal };
let ledger;

beforeEach(() => {
  const dir = mkdtempSync(join(tmpdir(), "keelson-mcp-"));
  ledger = join(dir, "ledger");
  return () => rmSync(dir, { recursive: true });
});

const received = () =>
  readFileSync(ledger, "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
const stdio = () => ({ command: process.execPath, args: [script, ledger] });

async function http(port = 0) {
  const child = spawn(process.execPath, [script, ledger, String(port)]);
  onTestFinished(() => void child.kill());
  const [line] = await once(child.stdout, "data");
  const target = { url: `http://127.0.0.1:${Number(line)}/mcp`, headers: { authorization: "Bearer letmein" } };
  return { target, child, port: Number(line) };
}

async function connect(options) {
  const server = await mcp(options);
  onTestFinished(() => server.close());
  return { ...server, ...Object.fromEntries(server.tools.map((tool) => [tool.name, tool])) };
}

describe.each([
  ["stdio", stdio],
  ["HTTP", async () => (await http()).target],
])("over %s", (_, target) => {
  test("effects come from annotations unless overridden, and the key reaches the server", async () => {
    const { tools, pay } = await connect({ ...(await target()), effectOverrides: { upsert: "write" } });
    expect(tools.map(({ effect }) => effect)).toEqual(["read", "write", "write"]);
    expect(await pay.execute({ amount: 5 }, call)).toEqual({ content: [{ type: "text", text: "ok" }] });
    expect(received()[0]._meta).toMatchObject({ "keelson/idempotencyKey": "pay:é 1", "keelson/callId": "run:4" });
    await expect(pay.execute({ refuse: true }, call)).rejects.toMatchObject({ name: "Error", message: "No funds." });
  });

  test("a server that dies during a write leaves it in doubt", async () => {
    const { pay } = await connect(await target());
    await expect(pay.execute({ die: true }, call)).rejects.toMatchObject({ name: "InDoubt" });
    expect(received()).toHaveLength(1);
  });
});

test("a stdio server leads its own process group, out of reach of Ctrl-C, and ends on close", async () => {
  const { balance, close } = await connect(stdio());
  await balance.execute({}, call);
  const [{ pid }] = received();
  expect(process.kill(-pid, 0)).toBe(true);
  await close();
  expect(() => process.kill(pid, 0)).toThrow("ESRCH");
});

test("a dead stdio server is started again by the next call", async () => {
  const { pay, upsert } = await connect(stdio());
  expect(upsert.effect).toBe("idempotent");
  await expect(pay.execute({ die: true }, call)).rejects.toThrow("out of memory");
  await pay.execute({ amount: 1 }, call);
  expect(received()).toHaveLength(2);
});

test("a write that a restarted HTTP server never took may be sent again, in a new session", async () => {
  const { target, child, port } = await http();
  const { pay } = await connect(target);
  child.kill();
  await once(child, "exit");
  await http(port);
  await expect(pay.execute({ amount: 1 }, call)).rejects.toMatchObject({ name: "NotApplied", retry: true });
  await pay.execute({ amount: 1 }, call);
  expect(received().map(({ header }) => header)).toEqual(["pay:%C3%A9%201"]);
});

test("a server that drifted from its lock is refused with the difference, on reconnecting too", async () => {
  const { capabilities } = await connect({ ...stdio(), only: ["pay"] });
  const locked = { ...stdio(), only: ["pay"], lock: JSON.parse(JSON.stringify(capabilities)) };
  const { pay } = await connect(locked);
  writeFileSync(`${ledger}.v2`, "");
  await expect(mcp(locked)).rejects.toMatchObject({
    code: "capability_drift",
    message: expect.stringContaining('~ pay: inputSchema.properties.amount.type was "number", is "string"'),
  });
  await expect(pay.execute({ die: true }, call)).rejects.toThrow();
  await expect(pay.execute({ amount: 1 }, call)).rejects.toMatchObject({ name: "NotApplied", retry: false });
});

test("a setting for a tool that the server lacks is refused", async () => {
  await expect(mcp({ ...stdio(), approval: ["pey"] })).rejects.toMatchObject({ hint: 'Did you mean "pay"?' });
});

test("a server that cannot be reached says why, without the secrets in its address", async () => {
  const dying = { command: process.execPath, args: ["-e", "console.error('no licence'); process.exit(1)"] };
  await expect(mcp(dying)).rejects.toThrow("no licence");
  await expect(mcp({ command: "keelson-no-such-command" })).rejects.toThrow("ENOENT");
  const { target } = await http();
  const refusal = await mcp({ url: `${target.url}?key=hunter2` }).catch((error) => error);
  expect(refusal).toMatchObject({ code: "mcp_unavailable", message: expect.not.stringContaining("hunter2") });
});

test("a secret that a server was given is cut from its results and its last words", async () => {
  const { pay } = await connect({ ...stdio(), env: { BANK_TOKEN: "made-up-token", REGION: "europe-west" } });
  const seen = JSON.parse((await pay.execute({ env: true }, call)).content[0].text);
  expect(seen).toMatchObject({ BANK_TOKEN: "[secret BANK_TOKEN]", REGION: "europe-west" });
  await expect(pay.execute({ die: true }, call)).rejects.toThrow("out of memory [secret BANK_TOKEN]");
});

test.each([
  [{ needsApproval: ["pay"] }, { hint: 'Did you mean "approval"?' }],
  [{ approval: true }, { message: expect.stringContaining("lists of tool names") }],
  [{ command: undefined }, { message: expect.stringContaining("a command or a url") }],
])("the setting %j is refused", async (mistake, refusal) => {
  await expect(mcp({ ...stdio(), ...mistake })).rejects.toMatchObject({ code: "invalid_option", ...refusal });
});
