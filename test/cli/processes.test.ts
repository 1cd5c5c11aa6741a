import { randomBytes } from "node:crypto";
import { existsSync, readFileSync, rmSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { commandsIn, quickWorkspace, until, WORKFLOWS } from "./support.ts";

/** Under KEELSON_TEST_STORE=postgres, a schema that goes with the suite's others. */
function storeUnderTest() {
  if (process.env.KEELSON_TEST_STORE !== "postgres") return {};
  const url = new URL(process.env.KEELSON_TEST_POSTGRES);
  url.searchParams.set("schema", `${process.env.KEELSON_TEST_SCHEMAS}_${randomBytes(4).toString("hex")}`);
  return { KEELSON_STORE: url.href };
}

/** A process that has run "pay" up to one of its gates, and stays there until `release`. */
async function heldAt(sh, gate, effect = "write") {
  sh.write(`hold-${gate}`, "");
  const running = sh.start("run", WORKFLOWS, "--name", "pay", "--id", "r", "--input", JSON.stringify(effect));
  await until(() => existsSync(sh.path(`at-${gate}`)));
  return { ...running, release: () => rmSync(sh.path(`hold-${gate}`)) };
}

async function killedAt(sh, gate, effect) {
  const { child, done, release } = await heldAt(sh, gate, effect);
  child.kill("SIGKILL");
  await done;
  release();
}

const effects = (sh) => sh.lines("effects").map((line) => line.split(" ")[0]);

describe("after SIGKILL", () => {
  test.for([
    ["before its intent", "write", "prepare", ["charge", "mail"]],
    ["after its completion", "write", "settled", ["charge", "mail"]],
    ...["read", "idempotent"].flatMap((effect) => [
      ["before its intent", effect, "prepare", ["charge", "mail"]],
      ["after its intent", effect, "before", ["charge", "mail"]],
      ["after its effect", effect, "after", ["charge", "charge", "mail"]],
      ["after its completion", effect, "settled", ["charge", "mail"]],
    ]),
  ])("%s, a call of effect %s needs nobody", async ([, effect, gate, expected]) => {
    const sh = quickWorkspace(storeUnderTest());
    await killedAt(sh, gate, effect);
    expect(await sh.keelson("resume", "r")).toMatchObject({ code: 0, stdout: "charged\n" });
    expect(effects(sh)).toEqual(expected);
    expect(new Set(sh.lines("effects")).size, "every attempt has the same key").toBe(2);
  });

  test.for([
    ["after its intent", "before", "--retry"],
    ["after its effect", "after", "--output"],
  ])("%s, a write waits until a person settles it", async ([, gate, truth]) => {
    const sh = quickWorkspace(storeUnderTest());
    await killedAt(sh, gate, "write");
    const before = effects(sh);
    const parked = await sh.keelson("resume", "r");
    expect(parked.code).toBe(3);
    expect(parked.stdout).toContain("needs_reconciliation");
    expect(effects(sh)).toEqual(before);
    expect((await sh.paste(commandsIn(parked.stdout).find((command) => command.includes(truth)))).code).toBe(0);
    expect(effects(sh)).toEqual(["charge", "mail"]);
  });
});

test("the same run command carries a killed run on, under the supervision that it now asks for", async () => {
  const sh = quickWorkspace(storeUnderTest());
  await killedAt(sh, "prepare", "write");
  const again = ["run", WORKFLOWS, "--name", "pay", "--id", "r", "--input", '"write"'];
  const { json } = await sh.keelson(...again, "--supervise", "mutating", "--json");
  expect(json.requests).toMatchObject([{ kind: "approval", details: { tool: "charge" } }]);
  expect(effects(sh)).toEqual([]);
});

test("Ctrl-C lets the write in flight finish, starts nothing new and leaves the run resumable", async () => {
  const sh = quickWorkspace(storeUnderTest());
  const { child, seen, done, release } = await heldAt(sh, "before");
  child.kill("SIGINT");
  await until(() => seen.stderr.includes("Stopping"));
  release();
  const stopped = await done;
  expect(stopped.code).toBe(130);
  expect(effects(sh)).toEqual(["charge"]);
  expect((await sh.paste(commandsIn(stopped.stdout)[0])).code).toBe(0);
  expect(effects(sh)).toEqual(["charge", "mail"]);
});

test("a second Ctrl-C quits at once, and the write is then in doubt", async () => {
  const sh = quickWorkspace(storeUnderTest());
  const { child, seen, done } = await heldAt(sh, "after");
  child.kill("SIGINT");
  await until(() => seen.stderr.includes("Stopping"));
  child.kill("SIGINT");
  expect((await done).code).toBe(130);
  expect((await sh.keelson("inbox", "--json")).json.requests).toMatchObject([{ request: { kind: "doubt" } }]);
});

test("a live owner is left alone, and one that was stopped past its lease starts nothing when it wakes", async () => {
  const sh = quickWorkspace({ ...storeUnderTest(), KEELSON_LEASE_MS: "2000" });
  const first = await heldAt(sh, "prepare");
  const second = sh.start("resume", "r");
  await until(() => second.seen.stderr.includes("Another process"));
  first.child.kill("SIGSTOP");
  first.release();
  expect((await second.done).code).toBe(0);
  const log = (await sh.keelson("export", "r")).stdout;
  first.child.kill("SIGCONT");
  expect(await first.done).toMatchObject({ code: 0, stdout: "charged\n" });
  expect(effects(sh)).toEqual(["charge", "mail"]);
  expect((await sh.keelson("export", "r")).stdout).toBe(log);
});

test("of two processes that answer one request at once, one decides and the other is told what stands", async () => {
  const sh = quickWorkspace(storeUnderTest());
  const { json } = await sh.keelson("run", WORKFLOWS, "--name", "review", "--json");
  const results = await Promise.all(json.next.map((command) => sh.shell(`${command} --json`)));
  const [winner, loser] = results.toSorted((a, b) => a.code - b.code);
  expect([winner.code, loser.code]).toEqual([0, 70]);
  expect(loser.json.error).toMatchObject({
    code: "already_decided",
    details: { decision: { answer: winner.json.output } },
  });
  expect(sh.lines("effects")).toEqual([winner.json.output.ship ? "shipped" : "kept", "tidied"]);
});

test("a terminal shows a model's words as they come, and a pipe does not", async () => {
  const asTerminal = "Object.assign(process.stderr, { isTTY: true, columns: 80, hasColors: () => false })";
  const sh = quickWorkspace({ NODE_OPTIONS: `--import "data:text/javascript,${asTerminal}"` });
  const run = ["run", WORKFLOWS, "--name", "stutterer"];
  sh.write("hold-word", "");
  const { seen, done } = sh.start(...run);
  await until(() => /ModelCallRequested\n +First $/.test(seen.stderr));
  rmSync(sh.path("hold-word"));
  expect(await done).toMatchObject({ code: 0, stdout: "First second\n" });
  expect((await sh.keelson(...run)).stderr).not.toMatch(/^ +First/m);
});

test("the demo kills its agent in a write and ends with each refund once, in the usual store", async () => {
  const sh = quickWorkspace();
  const { code, stdout } = await sh.start("demo").done;
  expect(code).toBe(0);
  expect(stdout).toMatch(/scripted[\s\S]*SIGKILL[\s\S]*settled by probe[\s\S]*Approve[\s\S]*exactly once/);
  const ledger = readFileSync(/\S+refunds\.txt/.exec(stdout)[0], "utf8");
  expect(ledger.match(/^\S+/gm)).toEqual(["A-17", "B-42", "C-03"]);
  expect((await sh.keelson("list", "--json")).json.runs).toMatchObject([{ name: "demo-refunds", status: "completed" }]);
  expect(existsSync(sh.path("keelson.db"))).toBe(true);
});
