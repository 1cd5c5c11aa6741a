import { existsSync } from "node:fs";
import { expect, test } from "vitest";
import { workspace } from "./support.ts";

const FLOW = `flow: release
provider: process
steps:
  - id: ask
    human: { mode: judge, prompt: Is it right?, timeout_ms: 600000 }
`;

test("a flow is answered without its file, and its log is read, exported and imported like any other", async () => {
  const sh = workspace();
  expect((await sh.keelson("run", sh.write("release.yaml", FLOW), "--id", "r")).code).toBe(3);
  const [{ next }] = (await sh.keelson("inbox", "--json")).json.requests;
  const unsure = next.find((command) => command.includes("unknown"));
  expect(await sh.shell(`rm release.yaml; ${unsure} --json`)).toMatchObject({ code: 2, json: { verdict: "unknown" } });

  const copied = await sh.shell(`set -e; keelson export r > a.jsonl; export KEELSON_STORE=b.db; keelson import a.jsonl
    keelson export r > b.jsonl; keelson replay r --each --json > states; keelson history r; keelson list`);
  expect(copied.stdout).toMatch(
    /humanRequested +release\/ask Is it right\?[\s\S]*flow +release +completed \(unknown\)/,
  );
  expect(sh.read("b.jsonl")).toBe(sh.read("a.jsonl"));
  const statuses = sh.lines("states").map((line) => JSON.parse(line)?.status);
  expect(statuses).toHaveLength(sh.lines("a.jsonl").length + 1);
  expect([...new Set(statuses)]).toEqual([undefined, "running", "awaitingHuman", "finished"]);
  expect((await sh.keelson("resume", "r", "--store", "b.db", "--input", "1")).code).toBe(70);
});

test("approving a flow's write with the inbox's command leaves the next write supervised", async () => {
  const sh = workspace();
  const touch = (id) =>
    `  - { id: ${id}, effect: mutating, invoke: { action: proc.run, args: { argv: [touch, ${id}] } } }\n`;
  sh.write("two.yaml", `flow: two\nprovider: process\nsteps:\n${touch("first")}${touch("second")}`);
  expect((await sh.keelson("run", "two.yaml", "--allow-exec", "touch", "--supervise", "mutating")).code).toBe(3);
  const [{ next }] = (await sh.keelson("inbox", "--json")).json.requests;
  expect((await sh.shell(next[0])).code).toBe(3);
  expect(["first", "second"].map((name) => existsSync(sh.path(name)))).toEqual([true, false]);
});
