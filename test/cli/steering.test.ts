import { expect, test } from "vitest";
import { commandsIn, quickScene, quickWorkspace, WORKFLOWS } from "./support.ts";

const start = (sh, name, ...flags) => sh.keelson("run", WORKFLOWS, "--name", name, ...flags);

quickScene(
  "a parked run prints a command that moves it on when pasted, whatever its id and store are called",
  async (sh) => {
    const store = ["--store", "my runs.db"];
    const parked = await start(sh, "review", "--id=-it's $(touch pwned)", "--label", "team=ops", ...store);
    expect(parked.code).toBe(3);
    expect(parked.stdout).toContain("Ship it?");
    const [yes, no] = commandsIn(parked.stdout);
    expect((await sh.keelson("inbox", "--json", ...store)).json.requests[0].next).toEqual([yes, no]);

    const resumed = await sh.paste(yes);
    expect(resumed).toMatchObject({ code: 0, stdout: '{"ship": true}\n' });
    expect(sh.lines("effects")).toEqual(["shipped", "tidied"]);
    const late = await sh.paste(no);
    expect(late.code).toBe(70);
    expect(late.stderr).toMatch(/already answered.*"ship": true/);
    const listed = await sh.keelson("list", "--label", "team=ops", "--status", "completed", "--json", ...store);
    expect(listed.json.runs.map(({ id }) => id)).toEqual(["-it's $(touch pwned)"]);
  },
);

quickScene("with several requests open, an answer must name one, and the parent goes on after the last", async (sh) => {
  const { json } = await start(sh, "both", "--id", "r", "--json");
  const [first, second] = json.requests;
  const vague = await sh.keelson("resume", "r", "--input", '{"ship":true}');
  expect(vague.code).toBe(64);
  expect(vague.stderr).toContain(`--request ${second.id}`);
  expect((await sh.keelson("resume", "r", "--request", first.id, "--input", '{"ship":true}')).code).toBe(3);
  expect((await sh.keelson("resume", second.runId, "--input", '{"ship":false}')).code).toBe(0);
  expect((await sh.keelson("resume", "r", "--json")).json.output).toEqual([{ ship: true }, { ship: false }]);
});

quickScene(
  "a short timer is waited for, a signal is kept once by its key, and a long timer parks the run",
  async (sh) => {
    const waiting = await start(sh, "parcel", "--id", "r", "--queue", "mail");
    expect(waiting.code).toBe(3);
    expect(commandsIn(waiting.stdout)).toEqual(["keelson signal r returned"]);
    const signal = ["signal", "r", "returned", "--input", '"P-9"', "--key", "k", "--json"];
    expect((await sh.keelson(...signal, "--detach")).json.duplicate).toBe(false);
    expect(sh.lines("effects")).toEqual([]);
    const again = await sh.keelson(...signal);
    expect(again).toMatchObject({ code: 3, json: { duplicate: true, status: "waiting", next: ["keelson resume r"] } });
    expect(sh.lines("effects")).toEqual(["refund P-9"]);
  },
);

quickScene("cancel runs the clean-up and abandon runs nothing", async (sh) => {
  for (const id of ["a", "c"]) await start(sh, "review", "--id", id);
  expect(await sh.keelson("abandon", "a", "--json")).toMatchObject({ code: 0, json: { status: "abandoned" } });
  expect(sh.lines("effects")).toEqual([]);
  const cancelled = await sh.keelson("cancel", "c", "--reason", "Withdrawn.", "--json");
  expect(cancelled).toMatchObject({ code: 0, json: { status: "cancelled", reason: "Withdrawn." } });
  expect(sh.lines("effects")).toEqual(["tidied"]);
});

quickScene("a budget parks an agent, and its printed raise lets it finish without a file being named", async (sh) => {
  const parked = await start(sh, "talker", "--input", '"Look."', "--max-steps", "1");
  expect(parked.code).toBe(3);
  expect(parked.stdout).toContain("budget_exceeded");
  const done = await sh.paste(`${commandsIn(parked.stdout)[0]} --progress`);
  expect(done).toMatchObject({ code: 0, stdout: "All\\u001b[2J\tclear.\n" });
  expect(done.stderr).toContain("ModelCallCompleted");
  expect(done.stderr).not.toContain("\u001b");
  expect(parked.stderr).toContain("steps: the next call could bring it to 2, limit 1");
});

quickScene("--supervise holds each write for a person", async (sh) => {
  const { json } = await start(sh, "pay", "--supervise", "mutating", "--json");
  expect(json.requests).toMatchObject([{ kind: "approval", details: { tool: "charge" } }]);
  expect(sh.lines("effects")).toEqual([]);
  const next = await sh.paste(`${json.next[0]} --json`);
  expect(next.json.requests).toMatchObject([{ details: { tool: "pause" } }]);
});

quickScene("supervision that is asked for on a resume stays with the run", async (sh) => {
  await start(sh, "review", "--id", "r");
  await sh.keelson("resume", "r", "--input", '{"ship":true}', "--supervise", "all");
  const [{ next }] = (await sh.keelson("inbox", "--json")).json.requests;
  expect((await sh.paste(`${next[0]} --json`)).json.requests).toMatchObject([{ details: { tool: "tidy" } }]);
});

quickScene(
  "--interactive takes a letter or JSON, asks again after a bad answer, and parks when input ends",
  async (sh) => {
    const asked = sh.start("run", WORKFLOWS, "--name", "review", "--supervise", "mutating", "--interactive");
    asked.child.stdin.end('yes\n{"ship":1}\n{"ship":false}\nA\n');
    const { code, stderr, stdout } = await asked.done;
    expect(stderr).toMatch(/b\) \{"ship":false\}[\s\S]*is not JSON[\s\S]*must be boolean/);
    expect(sh.lines("effects")).toEqual(["kept"]);
    expect(stdout).toContain("Approve this call of tidy?");
    expect(code).toBe(3);
  },
);

quickScene(
  "a TypeScript module runs where nothing is installed, and an edit is previewed before it is taken",
  async (sh) => {
    const source = (step, result) => `import { workflow } from "keelson";
    export default workflow({ name: "w", run: async (ctx, input: number) => {
      await ctx.step("${step}", () => input);
      await ctx.suspend({ reason: "Go?" });
      return "${result}";
    } });`;
    sh.write("w.ts", source("charge", "old"));
    expect((await sh.keelson("run", "w.ts", "--id", "r", "--input", "1")).code).toBe(3);
    const renamed = await sh.keelson("resume", "r", sh.write("renamed.ts", source("bill", "new")), "--input", "true");
    expect(renamed.code).toBe(70);
    expect(renamed.stdout + renamed.stderr).toMatch(/charge[\s\S]*bill/);
    const preview = await sh.keelson(
      "resume",
      "r",
      sh.write("edited.ts", source("charge", "new")),
      "--preview",
      "--json",
    );
    expect(preview.json.outcome).toBe("compatible");
    expect((await sh.keelson("resume", "r", "edited.ts")).code).toBe(3);
    expect(await sh.keelson("resume", "r", "--input", "true")).toMatchObject({ code: 0, stdout: "new\n" });
  },
);

quickScene("values that JSON lacks are printed, and survive export and import", async (sh) => {
  const shown =
    '[Date(1970-01-01T00:00:00.000Z), 1180591620717411303424n, undefined, NaN, -0, Map {"a" => 1}, Set {1}, ' +
    'Uint8Array(2 bytes), {"$keelson": "bigint", "value": "1"}]';
  expect((await start(sh, "values", "--id", "r")).stdout).toBe(`${shown}\n`);
  const log = (await sh.keelson("export", "r")).stdout;
  await sh.shell(`keelson import - --store b.db < ${sh.write("a.jsonl", log)}`);
  const inCopy = async (...args) => (await sh.keelson(...args, "--store", "b.db")).stdout;
  expect(((await inCopy("history", "r", "--full")) + (await inCopy("replay", "r"))).split(shown)).toHaveLength(4);
  expect(await inCopy("export", "r")).toBe(log);
});

quickScene("a result with a cycle fails the run with its path, and its effect is not repeated", async (sh) => {
  const failed = await start(sh, "cycle", "--id", "r");
  expect(failed.code).toBe(1);
  expect(failed.stdout).toContain("$.lines[0]");
  expect((await start(sh, "cycle", "--id", "r")).code).toBe(1);
  expect(sh.lines("effects")).toEqual(["made"]);
});

quickScene("the requests of a fan-out say which child asks", async (sh) => {
  const { stdout, stderr } = await start(sh, "both", "--id", "r");
  expect(stderr).toMatch(/ChildStarted +workflow:\w+ as run \S+\n/);
  for (const text of [stdout, (await sh.keelson("inbox")).stdout]) {
    expect(text.match(/in the child run with the input .+/g)).toHaveLength(2);
    expect(text).not.toContain("$schema");
  }
});

test.for([
  ['"keelson"', "npx keelson resume"],
  ['"vitest"', "keelson resume"],
])("under npx %s, a printed command starts with %s", async ([script, expected]) => {
  const sh = quickWorkspace({ npm_lifecycle_event: "npx", npm_lifecycle_script: script });
  const [command] = (await start(sh, "review", "--json")).json.next;
  expect(command.slice(0, expected.length)).toBe(expected);
});
