import { describe, expect, test } from "vitest";
import { gate } from "../support/engine.ts";
import { failed, node } from "../support/test-provider.ts";
import {
  act,
  bank,
  confirm,
  each,
  holds,
  listParam,
  pay,
  ran,
  read,
  sees,
  started,
  watched,
  x,
} from "./run-support.ts";

const saved = [node({ name: "Saved" })];
const once = (disposition, more = {}) => ({ ...disposition, max_triggers: 1, ...more });
const escalate = (mode, more = {}) => once({ escalate: { mode, prompt: "Look.", timeout_ms: 60_000, ...more } });
const look = (more) => ({ id: "look", expect: [sees("Saved")], ...more });

describe("human steps", () => {
  const ask = (human) => ({ id: "ask", human: { prompt: "Well?", ...human }, timeout_ms: 60_000 });

  test.each([
    [{ mode: "confirm", decisions: ["go", "stop"] }, { decision: "go", note: "fine" }, "pass"],
    [{ mode: "confirm", decisions: ["go", "stop"] }, { decision: "stop" }, "fail"],
    [{ mode: "judge" }, { status: "unknown" }, "unknown"],
    [{ mode: "repairWorld" }, { decision: "done" }, "pass"],
    [{ mode: "repairWorld" }, { decision: "cannotRepair" }, "fail"],
  ])("%o answered with %o is %s", async (human, response, verdict) => {
    const run = await ran([ask(human)]);
    expect(run.state).toMatchObject({ status: "suspended", requests: [{ kind: "question", reason: "Well?" }] });
    expect((await run.answer(response)).verdict).toBe(verdict);
    expect((await run.payloads("stepExited"))[0].output).toEqual(response);
    const [{ localized }] = await run.payloads("verdictRecorded");
    expect(JSON.parse(Buffer.from(await run.engine.blob(localized[0].sha256)).toString())).toMatchObject({
      response,
      actor: "ops",
    });
  });

  test("an input is checked against its schema, accepted once, and becomes the output", async () => {
    const human = { mode: "provideInput", presents: [x("env.deviceId")], expect_schema: { type: "integer" } };
    const run = await ran([ask(human), pay("a", { cents: x("steps.ask.output") })]);
    const [{ id, details }] = run.state.requests;
    expect(details.presents).toEqual(["default"]);
    await expect(run.run.resume(id, { input: "fifty" })).rejects.toMatchObject({ code: "invalid_answer" });
    await expect(run.run.resume("r99", { input: 50 })).rejects.toMatchObject({ code: "unknown_request" });
    await run.answer({ input: 50 });
    await expect(run.run.resume(id, { input: 60 })).rejects.toMatchObject({ code: "already_decided" });
    expect(run.provider.calls.map((call) => call.arguments)).toEqual([{ cents: 50 }]);
  });

  test("a deadline wakes the run, gives unknown with no output, and fires on_unknown", async () => {
    const run = await ran([confirm("ask", { on_unknown: once({ abort: {} }) }), pay("a")]);
    const [{ id }] = run.state.requests;
    await run.clock.advance("61s");
    expect(await run.rest()).toMatchObject({ status: "failed", error: { code: "flow_aborted" } });
    expect([await run.verdicts(), await run.exits()]).toEqual([{ ask: "unknown" }, [["ask", "aborted"]]]);
    await expect(run.run.resume(id, { decision: "go" })).rejects.toThrow("passed its deadline");
  });

  test("an answer given in time counts however late a worker comes", async () => {
    const run = await ran([confirm("ask")]);
    await run.restart([]);
    await run.run.resume(run.state.requests[0].id, { decision: "go" });
    await run.clock.advance("1h");
    await run.restart();
    expect((await run.rest()).verdict).toBe("pass");
  });

  test("a resume with no answer logs nothing and opens no session", async () => {
    const run = await ran([confirm("ask")]);
    expect((await run.resume()).length).toBe(run.state.length);
    expect(run.provider.ends).toEqual(["shutdown", "shutdown"]);
  });
});

describe("handlers", () => {
  test("retry re-enters with frozen inputs, and each verdict supersedes the last", async () => {
    let tries = 0;
    const provider = bank({ actions: { echo: () => ({ tries: ++tries }) } });
    const on_fail = once({ retry: { max_attempts: 5, backoff_ms: 10, retry_on: ["action_failed_final"] } });
    const { state, log } = await ran([read("a", {}, { ...holds("steps.a.output.tries == 3"), on_fail })], {
      provider,
      skip: true,
    });
    expect(state.verdict).toBe("pass");
    const verdicts = (await log()).filter(({ payload }) => payload.type === "verdictRecorded");
    expect(verdicts.map(({ payload }) => payload.verdict.supersedes)).toEqual([
      undefined,
      `seq:${verdicts[0].seq}`,
      `seq:${verdicts[1].seq}`,
    ]);
  });

  test("a step without assertions that a handler gets through is unverified, not passed", async () => {
    const answers = [failed("busy"), { ok: true }];
    const on_error = once({ retry: { max_attempts: 1, backoff_ms: 0, retry_on: ["action_failed_final"] } });
    const steps = [pay("a", {}, { on_error }), confirm("ask"), read("b", { ok: x("steps.a.output.ok") })];
    const run = await ran(steps, { provider: bank({ actions: { pay: () => answers.shift() } }) });
    expect(await run.answer({ decision: "go" })).toMatchObject({ verdict: "pass", reason: "1 pass" });
    expect(run.provider.calls.at(-1).arguments).toEqual({ ok: true });
  });

  test("continue keeps the fail and goes on; a step's binding comes before the flow's", async () => {
    const main = {
      handlers: { on_fail: once({ abort: {} }) },
      steps: [look({ on_fail: once({ continue: {} }) }), pay("a")],
    };
    const { state, provider } = await ran(main);
    expect([state.verdict, provider.count("pay")]).toEqual(["fail", 1]);
  });

  test("on_error goes by error class", async () => {
    const on_error = [once({ abort: {} }, { error_classes: ["target_stale"] }), once({ continue: {} })];
    const { payloads } = await ran([pay("a", {}, { on_error })], {
      provider: bank({ actions: { pay: () => failed("no") } }),
    });
    expect(await payloads("handlerTriggered")).toEqual([
      { type: "handlerTriggered", hook: "onError", trigger: 1, disposition: "continue" },
    ]);
  });

  test("abort ends every open step and frame, with no flow verdict", async () => {
    const callees = { inner: [look({ on_fail: once({ abort: {} }) })] };
    const { state, exits, payloads } = await ran([{ id: "c", call: "./inner.flow.yaml" }, pay("a")], { callees });
    expect(state).toMatchObject({ status: "failed", error: { code: "flow_aborted" } });
    expect(await exits()).toEqual([
      ["c/call→inner/look", "aborted"],
      ["c/call→inner", "aborted"],
    ]);
    expect(await payloads("runFinished")).toEqual([{ type: "runFinished", verdict: null }]);
  });

  test("a judge's ruling supersedes an unknown", async () => {
    const run = await ran([look({ on_unknown: escalate("judge") })], { provider: bank({ nodes: null }) });
    expect(run.state.requests[0].details.step).toContain("/look/hook:onUnknown:1/");
    expect((await run.answer({ status: "pass" })).verdict).toBe("pass");
  });

  test("an escalated fail that nobody answers stays a fail", async () => {
    const run = await ran([look({ on_fail: escalate("judge") }), pay("a")]);
    await run.clock.advance("2m");
    expect([(await run.rest()).verdict, run.provider.count()]).toEqual(["fail", 0]);
  });

  test("repairWorld re-enters on done, and its count survives resumes", async () => {
    const run = await ran([look({ on_fail: { ...escalate("repairWorld"), max_triggers: 2 } })]);
    await run.answer({ decision: "done" });
    await run.restart();
    expect((await run.answer({ decision: "done" })).verdict).toBe("fail");
    expect((await run.payloads("handlerTriggered")).map(({ trigger }) => trigger)).toEqual([1, 2]);
    expect(run.provider.counts.observe).toBe(3);
  });

  test("a repair flow runs, may wait for a person, and then the step is entered again", async () => {
    const provider = bank({ actions: { mend: () => void Object.assign(provider.options, { nodes: saved }) } });
    const callees = { fix: [confirm("ok"), act("mend", "mend", "mutating")] };
    const run = await ran([look({ on_fail: once({ repair: "./fix.flow.yaml" }) })], { provider, callees });
    await run.restart();
    expect((await run.answer({ decision: "go" })).verdict).toBe("pass");
    expect((await run.payloads("callFramePushed"))[0].frame).not.toHaveProperty("callStepId");
  });

  test("a repair flow that fails leaves the verdict standing", async () => {
    const callees = { fix: [read("no", {}, holds("false"))] };
    const { state, provider } = await ran([look({ on_fail: once({ repair: "./fix.flow.yaml" }) })], { callees });
    expect([state.verdict, provider.counts.observe]).toEqual(["fail", 1]);
  });

  test("a retried call gets a frame of its own", async () => {
    let tries = 0;
    const provider = bank({ actions: { echo: () => ({ tries: ++tries }) } });
    const callees = { inner: [read("a", {}, holds("steps.a.output.tries == 2"))] };
    const on_fail = once({ retry: { max_attempts: 1, backoff_ms: 0, retry_on: ["action_failed_final"] } });
    const { state, payloads } = await ran([{ id: "c", call: "./inner.flow.yaml", on_fail }], { provider, callees });
    expect([state.verdict, (await payloads("callFramePushed")).length]).toEqual(["pass", 2]);
  });

  test("a retried call asks before a write in it that may have applied", async () => {
    const error = { code: "broke", message: "broke", retryable: false, details: { mayHaveApplied: true } };
    const provider = bank({ actions: { pay: () => ({ outcome: "failed", error }) } });
    const retry = { retry: { max_attempts: 1, backoff_ms: 0, retry_on: ["action_failed_retryable"] }, max_triggers: 1 };
    const run = await ran([{ id: "c", call: "./inner.flow.yaml", on_fail: retry }], {
      provider,
      callees: { inner: [pay("p")] },
    });
    expect([run.state.requests[0]?.reason, provider.count("pay")]).toEqual([expect.stringContaining("may have"), 1]);
    await run.answer({ decision: "proceed" });
    const [first, second] = provider.calls;
    expect(second.idempotencyKey).toBe(first.idempotencyKey);
  });

  test("a callee whose output is missing because nobody answered is unknown, not failed", async () => {
    const outputs = { said: { schema: {}, from: x("steps.ok.output") } };
    const callees = { inner: { outputs, steps: [confirm("ok")] } };
    const run = await ran([{ id: "c", call: "./inner.flow.yaml" }], { callees });
    await run.clock.advance("2m");
    expect((await run.rest()).verdict).toBe("unknown");
  });

  test("drift with no handler blocks the run until the world is put right", async () => {
    const run = await ran([pay("a", {}, { preflight: [sees("Saved")] })]);
    expect(run.state).toMatchObject({ status: "blocked", reason: expect.stringMatching(/^drifted: /) });
    expect((await run.resume()).status).toBe("blocked");
    run.provider.options.nodes = saved;
    expect([(await run.resume()).status, run.provider.count()]).toEqual(["completed", 1]);
  });

  test.each([
    ["pass", 1],
    ["fail", 0],
  ])("on_resume_drift can ask a judge: %s sends it %i times", async (status, count) => {
    const run = await ran([pay("a", {}, { preflight: [sees("Saved")], on_resume_drift: escalate("judge") })]);
    await run.answer({ status });
    expect(run.provider.count()).toBe(count);
  });
});

describe("supervision", () => {
  const steps = [read("a"), pay("b"), pay("c")];

  test("it gates mutations before their intent, and is chosen for each segment", async () => {
    const run = await ran(steps, { start: { supervise: "mutating" } });
    const [{ id, kind, details }] = run.state.requests;
    expect([kind, details.presents.action, details.presents.inputs]).toEqual(["approval", "pay", { cents: 500 }]);
    expect((await run.payloads("actionIntent")).length).toBe(1);
    expect((await run.answer({ decision: "suspend" })).requests[0].id).toBe(id);
    expect((await run.resume()).requests[0].id).toBe(id);
    await run.restart([run.definition], { recover: "started" });
    const resumed = await run.resume({ answer: { request: id, value: { decision: "proceed" } } });
    expect([resumed.status, run.provider.count("pay")]).toEqual(["completed", 2]);
    const policies = (await run.log()).flatMap(({ payload }) =>
      "supervisePolicy" in payload ? [payload.supervisePolicy] : [],
    );
    expect(policies).toEqual(["mutating", null]);
  });

  test("an answer alone carries it on, past a question and a restart too", async () => {
    const run = await ran([pay("a"), confirm("ok"), pay("b")], { start: { supervise: "mutating" } });
    expect((await run.answer({ decision: "proceed" })).requests).toMatchObject([
      { kind: "question", details: { supervise: "mutating" } },
    ]);
    await run.restart();
    expect((await run.answer({ decision: "go" })).requests).toMatchObject([{ kind: "approval" }]);
    expect(run.provider.count("pay")).toBe(1);
  });

  test("a resume that asks for it gates the next mutation, and abort bypasses handlers", async () => {
    const run = await ran(
      { handlers: { on_error: once({ continue: {} }) }, steps },
      { start: { supervise: "mutating" } },
    );
    await run.resume({
      supervise: "mutating",
      answer: { request: run.state.requests[0].id, value: { decision: "proceed" } },
    });
    expect((await run.answer({ decision: "abort" })).error.code).toBe("flow_aborted");
    expect([run.provider.count("pay"), await run.payloads("handlerTriggered")]).toEqual([1, []]);
  });

  test("an engine that supervises all gates every action of every segment", async () => {
    const run = await ran(steps, { open: { supervise: "all" } });
    for (const sent of [0, 1, 2]) {
      expect(run.provider.count()).toBe(sent);
      await run.answer({ decision: "proceed" });
    }
    expect((await run.rest()).status).toBe("completed");
  });
});

describe("breakpoints and stops", () => {
  const main = { ...listParam([1, 2, 3]), steps: [each("all", "params.items", [pay("p", { cents: x("iter.item") })])] };

  test("a breakpoint takes an id or a path, and never matches a step that is adopted", async () => {
    const run = await ran(main, { start: { stopAt: "p" } });
    expect(run.state.blocked).toMatchObject({
      code: "breakpoint",
      reason: expect.stringMatching(/^stopped at breakpoint --stop-at demo@\w{8}\/all\[0\]\/p$/),
    });
    await run.restart();
    expect([(await run.rest()).status, run.provider.count()]).toEqual(["blocked", 0]);
    await run.resume({ stopAfter: "all[1]/p" });
    expect(run.provider.count()).toBe(2);
    expect([(await run.resume({ stopAt: "all[0]/p" })).status, run.provider.count()]).toEqual(["completed", 3]);
  });

  test("a misspelt breakpoint is refused before a run is stored", async () => {
    const { engine, definition } = await ran([read("refund")]);
    await expect(engine.start(definition, {}, { id: "r", stopAt: "refnd" })).rejects.toMatchObject({
      hint: "Did you mean refund?",
    });
    await expect(engine.run("r").state()).rejects.toMatchObject({ code: "unknown_run" });
  });

  test("a stop takes effect at the next step", async () => {
    const release = gate();
    const { reached, script } = watched(() => release.opened);
    const run = await started(main, { provider: bank({ actions: { pay: script } }) });
    await reached;
    await run.run.stop();
    await run.clock.settle();
    release.open();
    expect([(await run.rest()).reason, run.provider.count()]).toEqual(["stop requested", 1]);
    expect([(await run.resume()).status, run.provider.count()]).toEqual(["completed", 3]);
  });

  test("a stop that comes while a person is asked waits for the answer", async () => {
    const run = await ran([confirm("ask"), pay("a")]);
    await run.run.stop();
    expect((await run.rest()).status).toBe("suspended");
    expect([(await run.answer({ decision: "go" })).reason, run.provider.count()]).toEqual(["stop requested", 0]);
  });
});
