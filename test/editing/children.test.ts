import { workflow } from "keelson";
import { describe, expect, it } from "vitest";
import { answer, call, chain, fail, GATE, mapOf, spy, started, write } from "../graph/support.ts";

const ask = (ctx) => ctx.suspend({ reason: "Close it?" });
const pay = write("pay");
const paying = (cents) => workflow({ name: "child", run: (ctx) => ctx.call(pay, cents).then(() => ask(ctx)) });
const outcomes = (previews) => previews.map(({ outcome }) => outcome);

/** An engine that only reads, in place of the one that ran the definition. */
async function reader(definition, input, definitions) {
  const { engine, open } = await started(definition, input);
  await engine.close();
  return open({ definitions, recover: false });
}

describe("the preview of a parent", () => {
  const parentOf = (...amounts) =>
    workflow({ name: "parent", run: (ctx) => Promise.all(amounts.map((cents) => ctx.child(paying(cents), null))) });

  it("replays each inline child under its own code, also beside a loaded workflow of that name", async () => {
    const [parent, namesake] = [parentOf(1, 2), paying(3)];
    const engine = await reader(parent, null, [parent, namesake]);
    expect((await engine.run("origin").preview()).outcome).toBe("compatible");
    expect(outcomes(await engine.checkRuns(parent))).toEqual(Array(3).fill("compatible"));
    expect(outcomes(await engine.checkRuns(namesake))).toEqual(Array(2).fill("compatible"));
    expect(outcomes(await engine.checkRuns(parentOf(1, 9)))).toEqual(["stranded", "compatible", "stranded"]);
  });

  it.each([
    ["a workflow", (cents) => parentOf(cents)],
    ["a map", (cents) => chain("g", { each: mapOf("body") }, { body: call(paying(cents)) })],
  ])("sees an edit to the child of %s in the engine that runs the old code, and leaves that be", async (_, version) => {
    const { run, engine } = await started(version(1), [null]);
    const definition = version(2);
    expect(await run.preview({ definition })).toMatchObject({
      outcome: "stranded",
      repeats: [{ write: "write pay(1)" }],
    });
    expect(outcomes(await engine.checkRuns(definition))).toEqual(["stranded", "stranded"]);
    await expect(run.continue({ definition })).rejects.toMatchObject({ code: "stranded" });
    expect((await answer(run, "yes")).output).toEqual(["yes"]);
  });

  it("gives a map's waiting children the code that was previewed", async () => {
    const version = (word) => {
      const body = workflow({ name: "body", run: (ctx) => ask(ctx).then(() => word) });
      return chain("g", { each: mapOf("body") }, { body: call(body) });
    };
    const { run } = await started(version("old"), [null]);
    await run.continue({ definition: version("new") });
    expect((await answer(run)).output).toEqual(["new"]);
  });

  it("strands a map that has begun when its on_failure changes", async () => {
    const body = call(workflow({ name: "body", run: (ctx, n) => (n === 0 ? fail("no") : ask(ctx)) }));
    const version = (onFailure) => chain("g", { each: mapOf("body", { onFailure }) }, { body });
    const { run } = await started(version("collect"), [0, 1]);
    expect((await run.preview({ definition: version("fail") })).outcome).toBe("stranded");
  });
});

describe("the check of unfinished runs", () => {
  it("does not hand the engine the definition that it checks", async () => {
    const engine = await reader(paying(1), null, []);
    await engine.checkRuns(paying(1));
    await expect(engine.run("origin").preview()).rejects.toMatchObject({ code: "unknown_definition" });
  });

  it("does not count on a graph that the deploy replaces", async () => {
    const version = (name) => chain("g", { gate: GATE, last: call(spy(name)) });
    const { engine } = await started(version("report"));
    expect(outcomes(await engine.checkRuns(version("audit")))).toEqual(["stranded"]);
  });
});

describe("a fork asks before an idempotent call that may get another key", () => {
  const mail = spy("mail", undefined, { effect: "idempotent" });

  it("when a patch that the origin skipped comes before it", async () => {
    const version = (before) =>
      workflow({ name: "w", run: (ctx) => Promise.resolve(before?.(ctx)).then(() => ctx.call(mail, 1)) });
    const patched = version((ctx) => ctx.patched("screen") && ctx.call(spy("screen"), 1));
    const run = (await reader(version(), null, [patched])).run("origin");
    await expect(run.fork({ position: 1 })).rejects.toThrow("idempotent mail(1)");
  });

  it("when the finished child that made it has been edited, and not otherwise", async () => {
    const version = (to) => {
      const leaf = workflow({ name: "leaf", run: (ctx) => ctx.call(mail, to) });
      const body = workflow({ name: "body", run: (ctx) => ctx.child(leaf, null) });
      return chain("g", { each: mapOf("body") }, { body: call(body) });
    };
    const repeatsUnder = async (deployed) => {
      const run = (await reader(version(1), [null], [deployed])).run("origin");
      return (await run.fork({ node: "each", dryRun: true })).repeats;
    };
    expect(await repeatsUnder(version(1))).toEqual([]);
    expect(await repeatsUnder(version(2))).toMatchObject([{ write: "idempotent mail(1)" }]);
  });
});
