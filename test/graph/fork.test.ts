import { agent, workflow } from "keelson";
import { scriptedModel } from "keelson/testing";
import { describe, expect, it, vi } from "vitest";
import { eventsOf, world } from "../support/engine.ts";
import { answer, call, chain, fail, GATE, mapOf, spy, started, write } from "./support.ts";

const refusal = (code, more = {}) => expect.objectContaining({ code, ...more });

function billing() {
  const [load, stamp] = [spy("load"), spy("stamp", undefined, { effect: "idempotent" })];
  const [charge, mail] = [write("charge"), write("mail")];
  const nodes = { load: call(load), stamp: call(stamp), each: mapOf("charge"), mail: call(mail) };
  return { load, stamp, charge, mail, definition: chain("billing", nodes, { charge: call(charge) }) };
}

describe("a fork of a graph run", () => {
  it("lists the writes it would repeat, those of children too, and needs each acknowledged", async () => {
    const { definition, load, stamp, charge, mail } = billing();
    const { run, engine } = await started(definition, [1, 2]);
    const before = await eventsOf(run);
    const dry = await run.fork({ node: "stamp", dryRun: true });
    expect(dry).toMatchObject({ position: 5, node: "stamp" });
    expect(dry.repeats.map(({ write }) => write)).toEqual(["write charge(1)", "write charge(2)", "write mail([1, 2])"]);
    const positions = dry.repeats.map(({ consent }) => Number(consent));
    const partly = run.fork({ node: "stamp", acknowledgeWrites: positions.slice(1) });
    await expect(partly).rejects.toEqual(
      refusal("write_replay_hazard", { message: expect.stringContaining("charge(1)") }),
    );
    expect((await engine.list({ parentId: null })).runs.map(({ id }) => id)).toEqual(["origin"]);

    const fork = engine.run((await run.fork({ node: "stamp", acknowledgeWrites: positions.toReversed() })).runId);
    expect(await fork.result()).toEqual([1, 2]);
    const [head, ...rest] = await eventsOf(fork);
    expect(head.payload.forked_from).toEqual({
      ...{ run_id: "origin", through_seq: 4, from_node: "stamp" },
      ...{ graph_hash: definition.hash, acknowledged_writes: positions },
    });
    expect(rest.slice(0, 4)).toEqual(before.slice(1, 5));
    expect(await eventsOf(run)).toEqual(before);
    expect([load, charge, mail].map(({ inputs }) => inputs.length)).toEqual([1, 4, 2]);
    expect(stamp.keys[1]).toBe(stamp.keys[0]);
    expect(new Set(mail.keys).size).toBe(2);
    expect((await engine.verify()).problems).toEqual([]);
  });

  it("keeps a finished map, and retries from the node that failed", async () => {
    const charge = write("charge");
    const report = spy("report", vi.fn(() => "sent").mockRejectedValueOnce(new Error("down")));
    const definition = chain("g", { each: mapOf("charge"), report: call(report) }, { charge: call(charge) });
    const { run, engine } = await started(definition, [1, 2]);
    const fork = await run.fork();
    expect(fork).toMatchObject({ node: "report", repeats: [] });
    expect(await engine.run(fork.runId).result()).toBe("sent");
    expect(charge.inputs).toHaveLength(2);
  });

  it("counts what earlier forks of the run have written, so that a repeated command pays nobody twice", async () => {
    const flaky = (name) => spy(name, vi.fn(() => 1).mockRejectedValueOnce(new Error("down")));
    const [charge, mail] = [write("charge"), write("mail")];
    const nodes = { load: call(flaky("load")), charge: call(charge), report: call(flaky("report")), mail: call(mail) };
    const { run, engine } = await started(chain("g", nodes));
    await run.fork({ id: "first" });
    await engine.run("first").wait();
    await engine.run("first").fork({ id: "second" });
    await engine.run("second").result();
    await expect(run.fork()).rejects.toThrow(/1, in the fork first: write charge.*\n.*in the fork second: write mail/);
    await engine.run((await run.fork({ acknowledgeWrites: [1] })).runId).result();
    expect([charge.inputs.length, mail.inputs.length]).toEqual([2, 2]);
  });

  it("is left queued by a process without the graph, and outlives its origin", async () => {
    const { definition, mail } = billing();
    const { engine, open, clock } = await started(definition, [1]);
    await engine.close();
    const operator = await open();
    await operator.run("origin").fork({ node: "mail", acknowledgeWrites: "all", id: "again" });
    expect((await operator.run("again").state()).status).toBe("queued");
    await clock.advance("2d");
    await operator.prune({ olderThan: "1d" });
    const edited = chain("billing", { other: GATE }, { uses: call(mail) });
    const worker = await open({ definitions: [edited] });
    expect((await worker.run("again").wait()).blocked).toMatchObject({ code: "unknown_tool" });
    await worker.run("again").continue({ definition });
    expect(await worker.run("again").result()).toEqual([1]);
  });

  it("asks again at a gate", async () => {
    const { run, engine } = await started(chain("g", { gate: GATE }));
    await answer(run, "first");
    expect((await answer(engine.run((await run.fork({ node: "gate" })).runId), "second")).output).toBe("second");
  });

  it.each([
    [{ node: "mial" }, "invalid_fork_node"],
    [{ node: "charge" }, "invalid_fork_node"],
    [{ position: 3 }, "invalid_fork_position"],
    [{ position: 12 }, "invalid_fork_position"],
    [{ position: 0 }, "invalid_fork_position"],
    [{ position: 99 }, "invalid_fork_position"],
    [{}, "invalid_fork_position"],
    [{ node: "mail", position: 1 }, "invalid_option"],
    [{ fromNode: "mail" }, "invalid_option"],
    [{ node: "mail", acknowledgeWrites: "all", id: "origin" }, "run_exists"],
    [{ node: "mail", definition: chain("billing", { other: GATE }) }, "divergence"],
    [{ node: "mail", definition: workflow({ name: "billing", run() {} }) }, "invalid_definition"],
  ])("refuses a wrong request (%#)", async (options, code) => {
    const { run } = await started(billing().definition, [1, 2]);
    await expect(run.fork(options)).rejects.toEqual(refusal(code));
  });

  it("is refused while a child's write is in doubt, until that is settled", async () => {
    const charge = write("charge", () => new Promise(() => {}));
    const definition = chain("g", { each: mapOf("charge") }, { charge: call(charge) });
    const { open, kill } = await world();
    const first = await open();
    await first.start(definition, [1], { id: "origin" });
    await vi.waitUntil(() => charge.inputs.length === 1);
    await kill(first);
    const run = (await open({ definitions: [definition] })).run("origin");
    const [doubt] = (await run.wait()).requests;
    await expect(run.fork({ node: "each", acknowledgeWrites: "all" })).rejects.toEqual(
      refusal("origin_needs_reconciliation"),
    );
    await run.resolve(doubt.id, { output: 1 });
    await run.result();
    expect((await run.fork({ node: "each", dryRun: true })).repeats).toMatchObject([{ reason: "it has happened" }]);
  });
});

describe("a fork of a workflow run", () => {
  it("keeps what is below its position, and counts the writes of grandchildren", async () => {
    const [first, deep] = [write("first"), write("deep")];
    const leaf = workflow({ name: "leaf", run: (ctx) => ctx.call(deep, "d") });
    const middle = workflow({ name: "middle", run: (ctx) => ctx.child(leaf, null) });
    const top = workflow({
      name: "top",
      run: async (ctx) => [ctx.uuid(), await ctx.call(first, "f"), await ctx.child(middle, null)],
    });
    const { run, engine, state } = await started(top);
    await expect(run.fork({ node: "x" })).rejects.toEqual(refusal("not_a_graph_run"));
    await expect(run.fork({ position: 6 })).rejects.toEqual(
      refusal("invalid_fork_position", { details: { position: 5 } }),
    );
    await expect(run.fork({ position: 5 })).rejects.toThrow(/5, in child run .*: write deep\("d"\)/);
    const { runId } = await run.fork({ position: 5, acknowledgeWrites: [5] });
    expect(await engine.run(runId).result()).toEqual(state.output);
    expect([first.inputs.length, deep.inputs.length]).toEqual([1, 2]);
  });

  it("retries the call that failed it, which as a write needs consent", async () => {
    let isDown = true;
    const [first, second] = [write("first"), write("second", () => (isDown ? fail("down") : "ok"))];
    const both = workflow({ name: "both", run: async (ctx) => [await ctx.call(first, 1), await ctx.call(second, 2)] });
    const { run, engine } = await started(both);
    isDown = false;
    await expect(run.fork()).rejects.toThrow("3: write second(2): it failed, and may have happened");
    expect(await engine.run((await run.fork({ acknowledgeWrites: [3] })).runId).result()).toEqual([1, "ok"]);
    expect(first.inputs).toEqual([1]);
  });
});

describe("a fork of an agent run", () => {
  it("gives each tool call exactly one result, from whichever position it begins", async () => {
    const requests = [];
    const calls = ["fine", "throws", "gated", "missing"].map((tool) => ({ tool }));
    const model = scriptedModel(({ turn, request }) => {
      requests.push(request.prompt);
      return turn < 2 ? { calls } : "done";
    });
    const tools = [write("fine"), spy("throws", () => fail("no")), write("gated", undefined, { approval: true })];
    const { run, engine } = await started(agent({ name: "a", model, tools }), "go");
    const finish = async (one) => {
      while ((await one.wait()).status === "suspended") await answer(one, { approved: false });
      return one.result();
    };
    await finish(run);
    let forks = 0;
    for (let position = 1; position < (await run.state()).length; position++) {
      const fork = await run.fork({ position, acknowledgeWrites: "all" }).catch((error) => {
        expect(error.code).toBe("invalid_fork_position");
      });
      if (fork && ++forks) expect(await finish(engine.run(fork.runId))).toBe("done");
    }
    expect(forks).toBeGreaterThan(5);
    for (const prompt of requests) {
      const idsOf = (message, type) =>
        message.content.filter((part) => part.type === type).map((part) => part.toolCallId);
      for (const [at, message] of prompt.entries()) {
        if (message.role === "assistant")
          expect(idsOf(prompt[at + 1], "tool-result")).toEqual(idsOf(message, "tool-call"));
      }
    }
  });

  it("takes an edited prompt from its next turn", async () => {
    const look = spy("look");
    const model = scriptedModel([{ calls: [{ tool: "look" }] }, ({ request }) => request.prompt[0].content]);
    const version = (instructions) => agent({ name: "a", model, tools: [look], instructions });
    const { run, engine, state } = await started(version("old"), "go");
    const position = (await eventsOf(run)).findIndex(({ kind }) => kind === "ToolCallCompleted") + 1;
    const { runId } = await run.fork({ position, definition: version("new") });
    expect([state.output, await engine.run(runId).result()]).toEqual(["old", "new"]);
    expect(look.inputs).toHaveLength(1);
  });
});
