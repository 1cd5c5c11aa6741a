import { existsSync, rmSync } from "node:fs";
import { expect, test } from "vitest";
import { quickWorkspace } from "./support.ts";

const FLOW = `flow: release
provider: process
steps:
  - id: ask
    human: { mode: judge, prompt: Is it right?, timeout_ms: 600000 }
`;

test("a flow is answered without its file, and its log is read, exported and imported like any other", async () => {
  const sh = quickWorkspace();
  expect((await sh.keelson("run", sh.write("release.yaml", FLOW), "--id", "r")).code).toBe(3);
  const [{ next }] = (await sh.keelson("inbox", "--json")).json.requests;
  const unsure = next.find((command) => command.includes("unknown"));
  rmSync(sh.path("release.yaml"));
  expect(await sh.paste(`${unsure} --json`)).toMatchObject({ code: 2, json: { verdict: "unknown" } });

  const log = (await sh.keelson("export", "r")).stdout;
  const inCopy = async (...args) => (await sh.keelson(...args, "--store", "b.db")).stdout;
  await inCopy("import", sh.write("a.jsonl", log));
  expect(await inCopy("history", "r")).toMatch(/humanRequested +release\/ask Is it right\?/);
  expect(await inCopy("list")).toMatch(/flow +release +completed \(unknown\)/);
  expect(await inCopy("export", "r")).toBe(log);
  sh.write("states", await inCopy("replay", "r", "--each", "--json"));
  const statuses = sh.lines("states").map((line) => JSON.parse(line)?.status);
  expect(statuses).toHaveLength(sh.lines("a.jsonl").length + 1);
  expect([...new Set(statuses)]).toEqual([undefined, "running", "awaitingHuman", "finished"]);
  expect((await sh.keelson("resume", "r", "--store", "b.db", "--input", "1")).code).toBe(70);
});

test("approving a flow's write with the inbox's command leaves the next write supervised", async () => {
  const sh = quickWorkspace();
  const touch = (id) =>
    `  - { id: ${id}, effect: mutating, invoke: { action: proc.run, args: { argv: [touch, ${id}] } } }\n`;
  sh.write("two.yaml", `flow: two\nprovider: process\nsteps:\n${touch("first")}${touch("second")}`);
  expect((await sh.keelson("run", "two.yaml", "--allow-exec", "touch", "--supervise", "mutating")).code).toBe(3);
  const [{ next }] = (await sh.keelson("inbox", "--json")).json.requests;
  expect((await sh.paste(next[0])).code).toBe(3);
  expect(["first", "second"].map((name) => existsSync(sh.path(name)))).toEqual([true, false]);
});

test("the inbox's answer to a flow's question keeps the supervision that the run had", async () => {
  const sh = quickWorkspace();
  await sh.keelson("run", sh.write("release.yaml", FLOW), "--supervise", "all");
  const [{ request, next }] = (await sh.keelson("inbox", "--json")).json.requests;
  expect([request.kind, next[0]]).toEqual(["question", expect.stringMatching(/--supervise all$/)]);
});

test("the command that carries a flow past a breakpoint keeps its supervision", async () => {
  const sh = quickWorkspace();
  const flags = ["--id", "r", "--supervise", "all", "--stop-at", "ask", "--json"];
  const { json } = await sh.keelson("run", sh.write("release.yaml", FLOW), ...flags);
  expect(json.next).toEqual(["keelson resume r --supervise all"]);
});
