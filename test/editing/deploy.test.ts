import { agent, workflow } from "keelson";
import { scriptedModel } from "keelson/testing";
import { describe, expect, it } from "vitest";
import { answer, call, chain, GATE, mapOf, spy, started, write } from "../graph/support.ts";
import { eventsOf, kindsOf } from "../support/engine.ts";

/** Parks a run, and gives a way to put another version in place of the process that ran it. */
async function parked(definition, input = null) {
  const { engine, open, state, clock } = await started(definition, input);
  expect(state.status).toBe("suspended");
  await engine.close();
  const deploy = async (definitions, options) => {
    const next = await open({ definitions, ...options });
    return { engine: next, run: next.run("origin") };
  };
  const reader = async (...definitions) => deploy(definitions, { recover: false });
  return { deploy, reader, state, clock };
}

const ask = (ctx) => ctx.suspend({ reason: "Close it?" });
const fates = ({ steps }) => steps.map(({ fate }) => fate);

describe("a workflow that is parked after a write", () => {
  function versions() {
    const [look, refund, payBack] = [spy("look"), write("refund"), write("pay_back")];
    const version = ({ before, tool = refund, cents = 500, after = () => "closed" } = {}) =>
      workflow({
        name: "dispute",
        async run(ctx) {
          await ctx.call(look, "A-17");
          await before?.(ctx);
          await ctx.call(tool, cents);
          await ask(ctx);
          return after(ctx);
        },
      });
    return { look, refund, payBack, version, writes: () => refund.inputs.length + payBack.inputs.length };
  }

  it("goes on in place when only what lies ahead is edited", async () => {
    const { version, writes } = versions();
    const { deploy } = await parked(version());
    const definition = version({ after: (ctx) => ctx.step("audit", () => "audited") });
    const { run } = await deploy([definition]);
    const preview = await run.preview({ definition });
    expect(preview).toMatchObject({
      outcome: "compatible",
      repeats: [],
      resumeAt: expect.stringContaining("Close it?"),
    });
    expect(fates(preview)).toEqual(["kept", "kept", "kept"]);
    expect([(await answer(run)).output, writes()]).toEqual(["audited", 1]);
  });

  it.each([
    ["a step is inserted", () => ({ before: (ctx) => ctx.step("check", () => 1, { effect: "read" }) }), "read check()"],
    ["the write is renamed", ({ payBack }) => ({ tool: payBack }), "write pay_back(500)"],
    ["its arguments change", () => ({ cents: 50 }), "write refund(50)"],
  ])("is stranded when %s, and repeats the write only with consent", async (_edit, change, requested) => {
    const kit = versions();
    const { deploy } = await parked(kit.version());
    const definition = kit.version(change(kit));
    const { run, engine } = await deploy([definition]);
    const before = await eventsOf(run);
    const preview = await run.preview({ definition });
    expect(preview).toMatchObject({
      outcome: "stranded",
      divergence: { position: 3, recorded: "write refund(500)", requested },
      fork: { position: 3 },
      repeats: [{ write: "write refund(500)", consent: "3", allowed: false }],
    });
    expect(fates(preview)).toEqual(["kept", "blocked", "blocked"]);
    await expect(run.continue({ definition })).rejects.toMatchObject({ code: "stranded", details: { preview } });
    await expect(run.fork({ definition })).rejects.toMatchObject({ details: { repeats: preview.repeats } });
    expect([await eventsOf(run), kit.writes()]).toEqual([before, 1]);

    const { runId } = await run.fork({ ...preview.fork, definition, acknowledgeWrites: [3] });
    expect([(await answer(engine.run(runId))).output, kit.writes(), kit.look.inputs.length]).toEqual(["closed", 2, 1]);
  });

  it("parks with the report when it meets the edit unattended, and goes on once the code is back", async () => {
    const { version, writes } = versions();
    const { deploy, clock } = await parked(version());
    const { run, engine } = await deploy([version({ cents: 50 })]);
    const { blocked, length } = await answer(run);
    expect(blocked).toMatchObject({
      code: "divergence",
      details: { fork: { position: 3 }, repeats: [{ consent: "3" }] },
    });
    const { epoch } = await engine.kernel.store.run("origin");
    await clock.advance("1h");
    expect(await engine.kernel.store.run("origin")).toMatchObject({ status: "blocked", epoch, length });
    await run.continue({ definition: version() });
    expect([await run.result(), writes()]).toEqual(["closed", 1]);
  });

  it("shares its code with new runs through ctx.patched, in every later replay", async () => {
    const { version, writes } = versions();
    const check = spy("check");
    const { deploy } = await parked(version());
    const definition = version({
      before: (ctx) => ctx.patched("check") && ctx.call(check, 1),
      after: (ctx) => [ctx.patched("check"), ctx.patched("later")],
    });
    const { run, engine } = await deploy([definition]);
    expect(await engine.checkRuns(definition)).toMatchObject([{ outcome: "compatible" }]);
    const fresh = await engine.start(definition, null);
    expect((await answer(run)).output).toEqual([false, true]);
    expect((await answer(fresh)).output).toEqual([true, true]);
    expect([check.inputs.length, writes()]).toEqual([1, 2]);
    expect((await kindsOf(fresh)).filter((kind) => kind === "Patched")).toHaveLength(2);
    for (const one of [run, fresh]) expect((await one.preview()).outcome).toBe("compatible");
  });
});

it("moves the fork back to before calls that overlap the divergence, and counts idempotent calls after an edit", async () => {
  const [left, right] = [write("left"), spy("right", undefined, { effect: "idempotent" })];
  const version = (n) =>
    workflow({ name: "both", run: (ctx) => Promise.all([ctx.call(left, 1), ctx.call(right, n)]).then(() => ask(ctx)) });
  const { run } = await (await parked(version(1))).reader(version(2));
  const preview = await run.preview();
  expect(preview).toMatchObject({ divergence: { position: 2 }, fork: { position: 1 } });
  expect(fates(preview)).toEqual(["rerun", "blocked", "blocked"]);
  expect(preview.repeats.map(({ write }) => write)).toEqual(["write left(1)", "idempotent right(1)"]);
  expect((await run.fork({ dryRun: true })).repeats).toEqual(preview.repeats);
});

describe("a graph that is parked after a map of writes", () => {
  function versions() {
    const [pay, report, audit] = [write("pay"), spy("report", () => "reported"), spy("audit", () => "audited")];
    const version = ({ input, last = report, first } = {}) =>
      chain("payroll", { ...first, each: mapOf("pay"), gate: GATE, last: call(last) }, { pay: call(pay, { input }) });
    return { pay, report, audit, version };
  }

  it("keeps its stored document across a deploy, and takes the new one only when given it", async () => {
    const { version, report, audit } = versions();
    const edited = chain(
      "payroll",
      { each: mapOf("pay"), gate: GATE, last: call(report), more: call(audit) },
      { pay: call(write("pay")) },
    );
    for (const [isGiven, output] of [
      [false, "reported"],
      [true, "audited"],
    ]) {
      const { deploy } = await parked(version(), [1]);
      const first = await deploy([edited]);
      if (isGiven) await first.run.continue({ definition: edited });
      await first.run.wait();
      await first.engine.close();
      expect((await answer((await deploy([edited])).run)).output).toBe(output);
    }
  });

  it.each([
    ["the body is edited", () => ({ input: { cents: "$" } })],
    ["a node is put before the map", ({ audit }) => ({ first: { a: call(audit) } })],
  ])("names the node to fork from and the children's writes when %s", async (_edit, change) => {
    const kit = versions();
    const definition = kit.version(change(kit));
    const { run } = await (await parked(kit.version(), [1, 2])).reader();
    expect(await run.preview({ definition })).toMatchObject({
      outcome: "stranded",
      fork: { position: 1, node: "each" },
      repeats: [1, 2].map((n) => ({ write: `write pay(${n})`, place: expect.stringContaining("in child run") })),
    });
    expect([kit.pay.inputs.length, kit.audit.inputs.length]).toEqual([2, 0]);
  });

  it("is reported when the deploy takes away a tool that its stored document needs", async () => {
    const { version, audit } = versions();
    const definition = version({ last: audit });
    const { engine } = await (await parked(version(), [1])).reader(definition);
    expect(await engine.checkRuns(definition)).toMatchObject([
      { outcome: "stranded", summary: expect.stringContaining('needs the tool "report"') },
    ]);
  });
});

it("runs a graph's agent under its stored prompt after that prompt is edited", async () => {
  const model = scriptedModel(({ request }) => request.prompt[0].content);
  const version = (instructions) => {
    const writer = { kind: "agent", agent: agent({ name: "writer", model, instructions }) };
    return chain("g", { first: writer, gate: GATE, each: mapOf("writer") }, { writer });
  };
  const { run } = await (await parked(version("old"), "go")).deploy([version("new")]);
  expect((await answer(run, ["a"])).output).toEqual(["old"]);
});

it("does not repeat an agent's write when its prompt is edited", async () => {
  const [refund, close] = [write("refund"), write("close", undefined, { approval: true })];
  const script = [
    { calls: [{ tool: "refund" }] },
    { calls: [{ tool: "close" }] },
    ({ request }) => request.prompt[0].content,
  ];
  const version = (instructions) =>
    agent({ name: "a", model: scriptedModel(script), tools: [refund, close], instructions });
  const definition = version("new");
  const { run, engine } = await (await parked(version("old"), "go")).deploy([definition]);
  const [preview] = await engine.checkRuns(definition);
  expect(preview).toMatchObject({
    outcome: "compatible",
    repeats: [],
    summary: expect.stringContaining("instructions"),
  });
  await run.continue({ definition });
  expect([(await answer(run, { approved: true })).output, refund.inputs.length]).toEqual(["new", 1]);
});

describe("the check of unfinished runs", () => {
  it("finds a child that only its parent's code knows", async () => {
    const version = (cents) => {
      const child = workflow({ name: "child", run: (ctx) => ctx.call(write("pay"), cents).then(() => ask(ctx)) });
      return workflow({ name: "parent", run: (ctx) => ctx.child(child, null) });
    };
    const definition = version(2);
    const { engine } = await (await parked(version(1))).reader(definition);
    const divergence = { position: 1, recorded: "write pay(1)", requested: "write pay(2)" };
    expect(await engine.checkRuns(definition)).toMatchObject([
      {
        runId: "origin",
        summary: expect.stringContaining("Its child run"),
        fork: { position: 1 },
        repeats: [{ consent: "1" }],
      },
      { outcome: "stranded", divergence },
    ]);
  });

  it("strands the runs of a version that is no longer loaded", async () => {
    const [one, two] = [1, 2].map((version) => workflow({ name: "w", version, run: ask }));
    const { reader } = await parked(one);
    expect(await (await reader(two)).engine.checkRuns(two)).toMatchObject([{ outcome: "stranded" }]);
    expect(await (await reader(one, two)).engine.checkRuns(two)).toMatchObject([{ outcome: "compatible" }]);
  });
});
