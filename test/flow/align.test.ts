import { compileFlow } from "keelson/flow";
import { describe, expect, test } from "vitest";
import { rejudge } from "../../src/flow/align/rejudge.ts";
import { storedFlow } from "../../src/flow/run/stored.ts";
import { failed, node } from "../support/test-provider.ts";
import { bank, confirm, each, holds, listParam, pay, ran, read, sees, when, x } from "./run-support.ts";

const page = () => ({ provider: bank({ nodes: [node({ name: "Saved" })] }) });
const call = (inputs = { cents: 5 }) => ({ id: "c", call: "./inner.flow.yaml", inputs });
const callee = (steps) => ({ inner: { params: { cents: { schema: { type: "number" }, required: true } }, steps } });
const fates = ({ steps }) => steps.map(({ place, fate }) => `${fate} ${place}`);
const causes = ({ details }) => details.requiresConfirmation.map(({ stepId, cause }) => `${stepId} ${cause}`);
const paid = ({ provider }) =>
  provider.calls.filter((sent) => sent.actionName === "pay").map((sent) => sent.arguments.cents);

async function preview(run, edit, { callees, ...options } = {}) {
  return run.run.preview({ definition: await run.edited(edit, callees), ...options });
}

async function resume(run, edit, { callees, ...options } = {}) {
  return run.resume({ definition: await run.edited(edit, callees), ...options });
}

describe("a run that is parked after a write", () => {
  const write = pay("refund", { cents: 500 }, holds("steps.refund.output.cents == 500"));
  const steps = [write, confirm("ask"), read("last")];

  test.each([
    [
      "another prompt",
      [write, { ...confirm("ask"), human: { ...confirm("ask").human, prompt: "Sure?" } }, read("last")],
      ["kept refund", "rerun ask", "new last"],
    ],
    [
      "another assertion",
      [{ ...write, ...holds("steps.refund.output.cents > 0") }, ...steps.slice(1)],
      ["rejudged refund", "kept ask", "new last"],
    ],
    ["no assertion", [pay("refund"), ...steps.slice(1)], ["rejudged refund", "kept ask", "new last"]],
    [
      "a preflight",
      [{ ...write, preflight: [sees("Saved")] }, ...steps.slice(1)],
      ["kept refund", "kept ask", "new last"],
    ],
    [
      "a step inserted after it",
      [write, read("extra"), ...steps.slice(1)],
      ["kept refund", "new extra", "rerun ask", "new last"],
    ],
  ])("goes on with %s and does not repeat it", async (_, edit, expected) => {
    const run = await ran(steps);
    const planned = await preview(run, edit);
    expect([planned.outcome, fates(planned)]).toEqual(["compatible", expected]);
    const { requests } = await resume(run, edit);
    expect(requests[0].id === run.state.requests[0].id).toBe(expected.includes("kept ask"));
    expect((await run.payloads("runResumed"))[0].alignmentReport).toEqual(planned.details);
    await run.restart();
    expect([(await run.answer({ decision: "go" })).verdict, paid(run)]).toEqual(["pass", [500]]);
  });

  test.each([
    ["a step inserted before it", [read("extra"), ...steps], "refund positionalReplay", 500],
    ["other arguments", [pay("refund", { cents: 50 }), ...steps.slice(1)], "refund mutatingReexec", 50],
    ["another name", [pay("repay"), ...steps.slice(1)], "repay mutatingReexec", 500],
    ["another name and other arguments", [pay("repay", { cents: 50 }), ...steps.slice(1)], "repay mutatingReexec", 50],
    ["a move into a branch", [when("maybe", "true", [write]), ...steps.slice(1)], "maybe mutatingReexec", 500],
    [
      "an assertion that it fails",
      [{ ...write, ...holds("false") }, ...steps.slice(1)],
      "refund positionalReplay",
      500,
    ],
  ])("is refused with %s until the step is named", async (_, edit, cause, cents) => {
    const run = await ran(steps);
    const planned = await preview(run, edit);
    expect([planned.outcome, causes(planned)]).toEqual(["needs_consent", [cause]]);
    await expect(resume(run, edit, { allowMutatingReexec: ["*"] })).rejects.toMatchObject({ code: "needs_consent" });
    expect(await run.run.state()).toEqual(run.state);
    await resume(run, edit, { allowMutatingReexec: [planned.repeats[0].consent] });
    expect(paid(run)).toEqual([500, cents]);
    expect(await run.at("preflightProbed", ({ outcomes }) => outcomes)).not.toEqual([]);
  });

  test("cannot be repeated by removing it in one edit and adding it under another name in the next", async () => {
    const run = await ran(steps);
    await resume(run, steps.slice(1));
    expect((await preview(run, [pay("repay"), ...steps.slice(1)])).outcome).toBe("needs_consent");
  });

  test("forcing a step does not allow it, and a consent is for one edit", async () => {
    const run = await ran(steps);
    await expect(run.run.continue({ forceReexecute: ["refund"] })).rejects.toMatchObject({ code: "needs_consent" });
    await expect(run.run.continue({ forceReexecute: ["refnd"] })).rejects.toThrow("has no step");
    await run.resume({ forceReexecute: ["refund"], allowMutatingReexec: ["refund"] });
    await expect(run.run.continue({ forceReexecute: ["refund"] })).rejects.toMatchObject({ code: "needs_consent" });
    expect(paid(run)).toEqual([500, 500]);
  });

  test("stays under its own flow after a deploy, while a schedule starts the new one", async () => {
    const run = await ran([confirm("ask"), pay("a", { cents: 1 })]);
    const definition = await run.edited([pay("a", { cents: 2 })]);
    await run.restart([definition], { schedules: [{ name: "hourly", cron: "0 * * * *", definition }] });
    await run.answer({ decision: "go" });
    await run.clock.advance("1h");
    await run.engine.run((await run.engine.schedules())[0].lastRunId).result();
    expect(paid(run)).toEqual([1, 2]);
  });

  test("keeps its flow when the providers have drifted from the edit's lock", async () => {
    const run = await ran(steps);
    const definition = await run.edited([...steps, read("more")]);
    run.provider.options.schemas = { pay: { type: "object", required: ["iban"] } };
    const { length, definition: hash, blocked } = await run.resume({ definition });
    expect([length, hash, blocked.code]).toEqual([run.state.length, run.state.definition, "capability_drift"]);
  });
});

describe("alignment", () => {
  test("steps that swap places run again from the first that is out of order", async () => {
    const run = await ran([pay("a", { cents: 1 }), pay("b", { cents: 2 }), confirm("ask")]);
    const planned = await preview(run, [pay("b", { cents: 2 }), pay("a", { cents: 1 }), confirm("ask")]);
    expect([fates(planned), causes(planned)]).toEqual([["kept b", "rerun a", "rerun ask"], ["a orderInvalidated"]]);
  });

  test("a write that failed for certain, or is idempotent, needs no consent", async () => {
    const run = await ran([pay("a", {}, { idempotent: true }), pay("b", { cents: 0 })], {
      provider: bank({ actions: { pay: ({ cents }) => (cents === 0 ? failed("too_small") : {}) } }),
    });
    expect(
      (await resume(run, [read("first"), pay("a", {}, { idempotent: true }), pay("b", { cents: 1 })])).status,
    ).toBe("completed");
  });

  test("a container that has not begun is looked into", async () => {
    const steps = [each("all", "[1]", [pay("p")])];
    const run = await ran(steps, { start: { stopAt: "p" } });
    expect(fates(await preview(run, [...steps, read("r")]))).toEqual(["kept all", "new all[0]/p", "new r"]);
  });

  test("a changed container answers for the writes in it", async () => {
    const main = (items) => ({
      ...listParam([1, 2]),
      steps: [each("all", items, [pay("p", { cents: x("iter.item") })]), confirm("ask")],
    });
    const run = await ran(main("params.items"));
    expect(causes(await preview(run, main("[3]")))).toEqual(["all mutatingReexec"]);
    await resume(run, main("[3]"), { allowMutatingReexec: ["all"] });
    expect(paid(run)).toEqual([1, 2, 3]);
  });

  test.each([
    [
      "a new required param",
      { params: { iban: { schema: {}, required: true } }, steps: [read("a")] },
      "iban is required",
    ],
    ["an unanswered escalation", [read("a")], "must be answered first"],
  ])("%s strands the edit", async (_, edit, summary) => {
    const on_fail = { escalate: { mode: "judge", prompt: "Well?", timeout_ms: 1000 }, max_triggers: 1 };
    const run = await ran([read("a", {}, { ...holds("false"), on_fail })]);
    expect(await preview(run, edit)).toMatchObject({ outcome: "stranded", summary: expect.stringContaining(summary) });
  });
});

describe("a run that has ended", () => {
  test("passes once its assertion is corrected, with no provider opened", async () => {
    const run = await ran([pay("a", { cents: 5 }, { expect: [sees("Savd")] })], page());
    const definition = await run.edited([pay("a", { cents: 5 }, { expect: [sees("Saved")] })]);
    const before = { ...run.provider.counts };
    expect(await run.resume({ definition })).toMatchObject({
      status: "completed",
      verdict: "pass",
      definition: definition.driver.hash,
    });
    expect([run.provider.counts, paid(run)]).toEqual([before, [5]]);
    const [first, second] = (await run.log()).filter(({ payload }) => payload.type === "verdictRecorded");
    expect([second.runPath, second.payload.verdict.supersedes]).toEqual([first.runPath, `seq:${first.seq}`]);
    expect(fates(await run.run.preview({ definition }))).toEqual(["kept a"]);
  });

  test("assert steps and rounds of a foreach are judged again too, and later rounds then run", async () => {
    const main = (limit, name) => ({
      ...listParam([1, 2, 3]),
      steps: [
        { id: "look", expect: [sees(name, "absent")] },
        each("all", "params.items", [pay("p", { cents: x("iter.item") }, holds(`iter.item < ${limit}`))]),
      ],
    });
    const run = await ran(main(2, "Error"), page());
    expect(fates(await preview(run, main(9, "Fault")))).toEqual([
      "rejudged look",
      "kept all",
      "rejudged all[0]/p",
      "rejudged all[1]/p",
      "new all[2]/p",
    ]);
    expect([(await resume(run, main(9, "Fault"))).reason, paid(run), run.provider.counts.observe]).toEqual([
      "4 pass",
      [1, 2, 3],
      1,
    ]);
  });

  test("an action's missing evidence gives unknown, while an assert step looks again", async () => {
    const run = await ran([pay("a", {}, holds("true")), { id: "look", ...holds("false") }], page());
    await resume(run, [pay("a", {}, { expect: [sees("Saved")] }), { id: "look", expect: [sees("Saved")] }]);
    expect(await run.verdicts()).toEqual({ a: "unknown", look: "pass" });
  });

  test("an unknown that aborted the run is judged again, and the loop around it goes on", async () => {
    const main = (test) => ({
      ...listParam([1, 2]),
      handlers: { on_unknown: { abort: {}, max_triggers: 1 } },
      steps: [
        each("all", "params.items", [
          pay("p", { cents: x("iter.item") }, holds(test)),
          read("r", { n: x("steps.p.output.cents") }),
        ]),
      ],
    });
    const run = await ran(main("steps.p.output.cent > 0"));
    expect(run.state.error.code).toBe("flow_aborted");
    expect([(await resume(run, main("steps.p.output.cents > 0"))).reason, paid(run)]).toEqual(["2 pass", [1, 2]]);
  });

  test("a fail that becomes unknown does not slip past a handler of unknown", async () => {
    const main = (test) => ({
      handlers: { on_unknown: { abort: {}, max_triggers: 1 } },
      steps: [read("a", {}, holds(test)), pay("b")],
    });
    const run = await ran(main("false"));
    expect([(await resume(run, main("steps.a.output.ok"))).error.code, paid(run)]).toEqual(["flow_aborted", []]);
  });

  test("a fail whose step is unchanged stands until it is forced", async () => {
    const steps = [{ id: "look", expect: [sees("Saved")] }, pay("a")];
    const run = await ran(steps);
    run.provider.options.nodes = [node({ name: "Saved" })];
    expect((await preview(run, steps)).summary).toContain("fails at look as before");
    expect((await resume(run, steps)).verdict).toBe("fail");
    expect((await run.resume({ forceReexecute: ["look"] })).verdict).toBe("pass");
  });

  test("an action that failed is not judged into anything else", async () => {
    const run = await ran([pay("a", {}, holds("false"))], {
      provider: bank({ actions: { pay: () => failed("declined") } }),
    });
    expect((await resume(run, [pay("a", {}, holds("true"))])).verdict).toBe("fail");
  });
});

describe("calls", () => {
  const inner = [pay("p", { cents: x("params.cents") }), confirm("ask")];

  test("a callee that is repaired in the middle of its call keeps its frame and inputs", async () => {
    const run = await ran([call()], { callees: callee(inner) });
    const callees = callee([...inner, pay("tip", { cents: x("params.cents + 1") })]);
    const { details } = await preview(run, [call()], { callees });
    expect(details.entries.map((entry) => entry.class)).toEqual(["effectDirty", "reusable", "reusable", "new"]);
    await resume(run, [call()], { callees });
    expect([(await run.answer({ decision: "go" })).verdict, paid(run)]).toEqual(["pass", [5, 6]]);
    const [first, second] = await run.payloads("callFramePushed");
    expect([second.rebase, second.frame.inputsSnapshot]).toEqual([true, { cents: 5 }]);
    expect(second.frame.irHash).not.toBe(first.frame.irHash);
    expect(fates(await preview(run, [call()], { callees }))).toEqual(["kept c/call→inner"]);
  });

  test("other inputs end the open frame, innermost first, and start the call over", async () => {
    const run = await ran([call()], { callees: callee(inner) });
    expect(causes(await preview(run, [call({ cents: 6 })]))).toEqual(["c mutatingReexec"]);
    await resume(run, [call({ cents: 6 })], { allowMutatingReexec: ["c"] });
    expect((await run.exits()).filter(([, state]) => state === "aborted").map(([place]) => place)).toEqual([
      "c/call→inner/ask",
      "c/call→inner",
    ]);
    expect(paid(run)).toEqual([5, 6]);
  });

  test("a finished call runs again whole when its callee changes or a step in it is forced", async () => {
    const run = await ran([call(), confirm("ask")], { callees: callee([inner[0], read("r")]) });
    expect(causes(await preview(run, [call(), confirm("ask")], { callees: callee([inner[0]]) }))).toEqual([
      "c mutatingReexec",
    ]);
    expect(causes(await run.run.preview({ forceReexecute: ["r"] }))).toEqual(["c mutatingReexec"]);
  });
});

describe("an amount that changes after it was approved", () => {
  const proceed = { decision: "proceed" };

  test.each([
    ["in the write", (cents) => [confirm("ok"), pay("refund", { cents })]],
    ["in a let", (cents) => [confirm("ok"), { id: "sum", let: { cents } }, pay("refund", { cents: x("vars.cents") })]],
  ])("%s is put to a person again", async (_, steps) => {
    const run = await ran(steps(500));
    await run.resume({ stopAt: "refund", answer: { request: run.state.requests[0].id, value: { decision: "go" } } });
    expect((await preview(run, steps(5000))).steps.at(-1).reason).toContain("asked again");
    const { requests } = await resume(run, steps(5000));
    expect([requests[0].kind, requests[0].details.presents.inputs, paid(run)]).toEqual([
      "approval",
      { cents: 5000 },
      [],
    ]);
    await run.answer(proceed);
    expect(paid(run)).toEqual([5000]);
  });

  test("does not inherit the gate's approval, even in a segment that is not supervised", async () => {
    const run = await ran([pay("refund", { cents: 500 })], { start: { supervise: "mutating" } });
    const answer = { request: run.state.requests[0].id, value: proceed };
    const { requests } = await resume(run, [pay("refund", { cents: 5000 })], { answer });
    expect([requests[0].details.presents.inputs, paid(run)]).toEqual([{ cents: 5000 }, []]);
  });
});

describe("rejudge", () => {
  test("shows the verdicts that edited assertions would change, inside finished calls too, and touches nothing", async () => {
    const steps = (limit) => [
      each("all", "[1, 2]", [read("r", { n: x("iter.item") }, holds(`steps.r.output.n < ${limit}`))]),
      call(),
      read("z", { limit }),
    ];
    const inner = (name) => callee([{ id: "look", expect: [sees(name)] }]);
    const run = await ran(steps(9), { ...page(), callees: inner("Saved") });
    const [{ text }] = (await run.edited(steps(2), inner("Gone"))).driver.documents;
    const before = { ...run.provider.counts };
    expect(await rejudge(await run.log(), JSON.parse(text), { blobs: run.engine })).toMatchObject({
      before: "pass",
      after: "fail",
      changes: [
        { place: "all[1]/r", before: "pass", after: "fail" },
        { place: "c/call→inner/look", after: "fail" },
        { place: "c/call→inner", after: "fail" },
      ],
      skipped: [{ place: "z", reason: "what it does has changed" }],
    });
    expect([run.provider.counts, (await run.run.state()).length]).toEqual([before, run.state.length]);
  });

  test("does not count a question that is still open as passed", async () => {
    const run = await ran([read("a", {}, holds("true")), confirm("ask")]);
    const same = await storedFlow(run.engine, run.state.definition);
    expect(await rejudge(await run.log(), same, { blobs: run.engine })).toMatchObject({
      after: "unknown",
      skipped: [{ place: "ask" }],
    });
  });

  test("does not promise a pass for steps that never ran", async () => {
    const run = await ran([read("a", {}, holds("false")), pay("b")]);
    const { lockfiles } = await storedFlow(run.engine, run.state.definition);
    const source = JSON.stringify({ flow: "demo", provider: "test", steps: [read("a", {}, holds("true")), pay("b")] });
    const edited = await compileFlow("demo.flow.yaml", { source, lockfiles });
    expect(await rejudge(await run.log(), edited, { blobs: run.engine })).toMatchObject({
      before: "fail",
      after: "unknown",
      skipped: [{ place: "b" }],
    });
  });
});
