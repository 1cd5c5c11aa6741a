import { once } from "node:events";
import { agent, workflow } from "keelson";
import { tools } from "keelson/flow";
import { CheckpointFold, EVENT_TYPES, foldCheckpoint } from "keelson/log";
import { scriptedModel } from "keelson/testing";
import { describe, expect, test } from "vitest";
import { crashTest, world } from "../support/engine.ts";
import { cancelled, failed, node, timedOut } from "../support/test-provider.ts";
import {
  act,
  bank,
  confirm,
  define,
  each,
  holds,
  listParam,
  logOf,
  pay,
  ran,
  read,
  sees,
  started,
  watched,
  when,
  x,
} from "./run-support.ts";

/** A run whose process was killed while its first payment was out. */
async function killedInPayment(steps, options = {}) {
  const { reached, script } = watched();
  const provider = bank({ ...options, actions: { ...options.actions, pay: script } });
  const run = await started(steps, { provider });
  await reached;
  provider.options.actions.pay = () => undefined;
  await run.restart();
  return Object.assign(run, { state: await run.rest() });
}

describe("a crash at every point", () => {
  test.each([
    ["knows what it sent", undefined],
    ["has no record", () => ({ fate: "logUnavailable", reason: "no journal" })],
  ])(
    "never repeats a mutation of a flow that logs all 17 payloads, when the provider %s",
    { timeout: 180_000 },
    async (_, reconcile) => {
      const provider = bank({ reconcile, nodes: [node({ name: "Cart" })] });
      const inner = {
        params: { n: { schema: { type: "number" }, required: true } },
        steps: [pay("p", { cents: x("params.n") })],
      };
      const on_fail = { escalate: { mode: "judge", prompt: "Is it there?", timeout_ms: 60_000 }, max_triggers: 1 };
      const steps = [
        each("all", "params.items", [{ id: "c", call: "./inner.flow.yaml", inputs: { n: x("iter.item") } }]),
        pay("last", { cents: 9 }, { preflight: [sees("Cart")], expect: [sees("Receipt")], on_fail }),
      ];
      const definition = await define({ ...listParam([1, 2]), steps }, { providers: [provider], callees: { inner } });
      const report = await crashTest(definition, {
        reset: () => provider.calls.splice(0),
        answer: () => ({ status: "pass" }),
        async check(state, engine) {
          expect(provider.calls.map((call) => call.arguments.cents)).toEqual([1, 2, 9]);
          const log = await logOf(engine.run(state.id));
          expect(new Set(log.map(({ payload }) => payload.type))).toEqual(new Set(EVENT_TYPES));
          const cached = new CheckpointFold();
          const views = log.map((event) => {
            cached.apply(event);
            return cached.view();
          });
          expect(JSON.stringify(views)).toBe(
            JSON.stringify(log.map((_, index) => foldCheckpoint(log.slice(0, index + 1)))),
          );
          expect((await engine.verify()).problems).toEqual([]);
        },
      });
      expect(report.problems).toEqual([]);
      expect(report.baseline.verdict).toBe("pass");
      expect(report.points.filter((point) => point.includes("pay (write"))).toHaveLength(6);
      expect(report.doubts.length > 0).toBe(reconcile !== undefined);
    },
  );
});

test("retries, a repair flow, gates and a deadline come to the same end wherever the process dies", {
  timeout: 180_000,
}, async () => {
  const provider = bank({
    actions: { pay: () => (provider.count("mend") === 0 ? failed("locked") : {}), mend: () => ({}) },
  });
  const retry = { max_attempts: 1, backoff_ms: 5, retry_on: ["action_failed_final"] };
  const steps = [
    pay("a", {}, { on_error: { repair: "./fix.flow.yaml", max_triggers: 1 } }),
    confirm("unanswered", { on_unknown: { retry, max_triggers: 1 } }),
    when("late", "steps.unanswered.verdict == 'unknown'", [pay("b")], [read("c")]),
  ];
  const definition = await define(steps, {
    providers: [provider],
    callees: { fix: [act("mend", "mend", "mutating")] },
  });
  const { problems, baseline } = await crashTest(definition, {
    open: { supervise: "mutating" },
    reset: () => provider.calls.splice(0),
    answer: ({ kind }) => (kind === "approval" ? { decision: "proceed" } : undefined),
    async check(state, engine) {
      expect(provider.calls.map(({ actionName }) => actionName)).toEqual(["pay", "mend", "pay", "pay"]);
      const asked = (await logOf(engine.run(state.id))).flatMap(({ payload }) =>
        payload.type === "humanRequested" ? [payload.purpose] : [],
      );
      expect(asked).toEqual(["supervision", "supervision", "supervision", "step", "step", "supervision"]);
    },
  });
  expect([problems, baseline.reason]).toEqual([[], expect.stringContaining("(1 unknown)")]);
});

describe("a write in doubt", () => {
  const steps = [pay("a", { cents: 5 }), read("b", { got: x("coalesce(steps.a.output.id, 'none')") })];

  test.each([
    [{ output: { id: "t1" } }, "completed", 1, "t1"],
    [{ decision: "adopt" }, "completed", 1, "none"],
    [{ output: null }, "completed", 1, "none"],
    [{ retry: true }, "completed", 2, "none"],
    [{ error: "declined" }, "failed", 1, undefined],
    [{ decision: "abort" }, "failed", 1, undefined],
  ])("is put to a person, who answers %o", async (answer, status, payments, got) => {
    const run = await killedInPayment(steps);
    expect(run.state).toMatchObject({ status: "needs_reconciliation", requests: [{ kind: "doubt" }] });
    expect(run.state.requests[0].details.presents).toMatchObject({
      fate: "startedNoTerminal",
      argsSnapshot: { cents: 5 },
    });
    expect([(await run.answer(answer)).status, run.provider.count("pay")]).toEqual([status, payments]);
    expect(run.provider.calls.find((call) => call.actionName === "echo")?.arguments.got).toBe(got);
  });

  test("an idempotent mutation is sent again with the same key, and nobody is asked", async () => {
    const { state, provider } = await killedInPayment([pay("a", {}, { idempotent: true })]);
    expect(state.status).toBe("completed");
    expect(provider.calls.map((call) => call.idempotencyKey)).toEqual(Array(2).fill(provider.calls[0].idempotencyKey));
  });

  test("comes before any retry or handler when it timed out", async () => {
    const retry = { max_attempts: 3, backoff_ms: 0, retry_on: ["action_timed_out"] };
    const main = [pay("a", {}, { on_error: { retry, max_triggers: 3 } })];
    const { state, provider } = await ran(main, { provider: bank({ actions: { pay: timedOut } }) });
    expect([state.status, provider.count()]).toEqual(["needs_reconciliation", 1]);
  });

  test("a handler that would repeat a write which may have applied asks first", async () => {
    const error = { code: "boom", message: "boom", retryable: false, details: { mayHaveApplied: true } };
    const on_error = { retry: { max_attempts: 1, backoff_ms: 0, retry_on: ["action_failed_final"] }, max_triggers: 1 };
    const { state, provider } = await ran([pay("a", {}, { on_error })], {
      provider: bank({ actions: { pay: () => ({ outcome: "failed", error }) } }),
    });
    expect([state.requests[0].kind, provider.count()]).toEqual(["approval", 1]);
  });

  const reconcile = {
    invoke: { action: "lookup", args: { key: x("probe.key") } },
    completed: x("probe.output.found"),
    never_dispatched: x("!probe.output.found"),
  };

  test("is settled by the step's probe, which is given the mutation's key", async () => {
    const { state, provider } = await killedInPayment([pay("a", {}, { reconcile })], {
      actions: { lookup: () => ({ found: true }) },
    });
    expect([state.status, provider.count("pay")]).toEqual(["completed", 1]);
    expect(provider.calls[1].arguments.key).toBe(provider.calls[0].idempotencyKey);
  });

  test("a probe's 'not there' counts only once a late request could no longer land", async () => {
    const run = await killedInPayment([pay("a", {}, { reconcile })], { actions: { lookup: () => ({ found: false }) } });
    expect([run.state.status, run.provider.count("pay")]).toEqual(["waiting", 1]);
    await run.clock.advance("90s");
    expect([(await run.rest()).status, run.provider.count("pay")]).toEqual(["completed", 2]);
  });

  test("a probe can be added to a run that is already in doubt", async () => {
    const run = await killedInPayment([pay("a")], { actions: { lookup: () => ({ found: true }) } });
    const state = await run.resume({ definition: await run.edited([pay("a", undefined, { reconcile })]) });
    expect([state.status, run.provider.count("pay")]).toEqual(["completed", 1]);
  });

  test("an edit that changes or removes its step must name it", async () => {
    const run = await killedInPayment([pay("a"), read("b")]);
    for (const edit of [[pay("a", { cents: 1 })], [read("b")]]) {
      const preview = await run.run.preview({ definition: await run.edited(edit) });
      expect([preview.outcome, preview.details.requiresConfirmation[0].cause]).toEqual([
        "needs_consent",
        "frontierUnknown",
      ]);
    }
    const state = await run.resume({ definition: await run.edited([read("b")]), allowMutatingReexec: ["a"] });
    expect([state.status, state.requests]).toEqual(["completed", []]);
  });
});

describe("cancel", () => {
  test("ends a waiting run without a provider", async () => {
    const run = await ran([confirm("ask"), pay("a")]);
    const sessions = run.provider.counts.openSession;
    await run.run.cancel({ reason: "sold out" });
    expect(await run.rest()).toMatchObject({ status: "cancelled", reason: "sold out", requests: [] });
    expect([await run.exits(), run.provider.counts.openSession]).toEqual([[["ask", "aborted"]], sessions]);
  });

  test("ends a run that stands at a breakpoint", async () => {
    const run = await ran([pay("a")], { start: { stopAt: "a" } });
    await run.run.cancel();
    expect([(await run.rest()).status, run.provider.count()]).toEqual(["cancelled", 0]);
  });

  async function cancelledIn(step, action) {
    const { reached, script } = watched((_args, _request, signal) => once(signal, "abort").then(cancelled));
    const run = await started([step, pay("later")], { provider: bank({ actions: { [action]: script } }) });
    await reached;
    await run.run.cancel({ reason: "sold out" });
    return run;
  }

  test("aborts a read", async () => {
    const run = await cancelledIn(read("a"), "echo");
    expect([(await run.rest()).status, run.provider.count(), run.provider.ends.at(-1)]).toEqual([
      "cancelled",
      1,
      "cancelled",
    ]);
  });

  test("waits until an aborted write is settled, across a restart", async () => {
    const run = await cancelledIn(pay("a"), "pay");
    expect((await run.rest()).status).toBe("needs_reconciliation");
    await run.restart();
    expect(await run.answer({ retry: true })).toMatchObject({ status: "cancelled", reason: "sold out" });
    expect(run.provider.count()).toBe(1);
  });
});

describe("child runs", () => {
  const step = (name, more) => act("child", name, "mutating", { order: "A-17" }, { expect_schema: {}, ...more });
  const withChild = (child, steps, options) => ran(steps, { others: [tools({ definitions: [child] })], ...options });
  const asking = workflow({ name: "asking", run: (ctx) => ctx.suspend({ reason: "Refund?" }) });

  test("a step can be an agent, whose answer is judged", async () => {
    const triage = agent({ name: "triage", model: scriptedModel(["refund"]) });
    const { state, engine } = await withChild(triage, [step("triage", holds("steps.child.output == 'refund'"))]);
    expect(state.verdict).toBe("pass");
    expect((await engine.list({ parentId: state.id })).runs).toMatchObject([{ kind: "agent", status: "completed" }]);
  });

  test("a child's question is answered on the flow, and a breakpoint outlasts the wait", async () => {
    const run = await withChild(asking, [step("asking"), pay("a", { was: x("steps.child.output") })], {
      start: { stopAt: "a" },
    });
    await run.restart();
    expect((await run.answer("yes")).blocked.code).toBe("breakpoint");
    await run.resume();
    expect(run.provider.calls[0].arguments).toEqual({ was: "yes" });
  });

  test("a cancel reaches the child, and the flow ends after it", async () => {
    const run = await withChild(asking, [step("asking"), pay("a")]);
    await run.run.cancel();
    expect([(await run.rest()).status, run.provider.count()]).toEqual(["cancelled", 0]);
    expect((await run.engine.list({ parentId: run.run.id })).runs).toMatchObject([{ status: "cancelled" }]);
  });

  test("an edit cannot drop a step whose child is still running", async () => {
    const run = await withChild(asking, [step("asking"), read("a")]);
    await expect(run.run.continue({ definition: await run.edited([read("a")]) })).rejects.toMatchObject({
      code: "stranded",
    });
  });

  test.each([
    ["true", "pass"],
    ["false", "fail"],
    ["1 / 0 == 1", "unknown"],
  ])("a flow child whose assertion is %s gives its parents %s", async (expression, verdict) => {
    const main = { params: { order: { schema: { type: "string" } } }, steps: [read("r", {}, holds(expression))] };
    const child = await define(main, { providers: [bank()], name: "check" });
    expect((await withChild(child, [step("check", holds("steps.child.output.verdict == 'pass'"))])).state.verdict).toBe(
      verdict,
    );
    const caller = workflow({
      name: "caller",
      run: (ctx) =>
        ctx.child(child, {}).then(
          (result) => result.verdict,
          (error) => error.details.verdict,
        ),
    });
    expect(await (await (await (await world()).open()).start(caller)).result()).toBe(verdict);
  });

  test("a flow under a supervised workflow is gated in every segment, and its cancel comes from above", async () => {
    const provider = bank();
    const child = await define([pay("a"), pay("b")], { providers: [provider] });
    const engine = await (await world()).open();
    const run = await engine.start(workflow({ name: "caller", run: (ctx) => ctx.child(child, {}) }), null, {
      supervise: "mutating",
    });
    await run.resume((await run.wait()).requests[0].id, { decision: "proceed" });
    expect([(await run.wait()).requests[0].kind, provider.count()]).toEqual(["approval", 1]);
    await run.cancel();
    expect((await run.wait()).status).toBe("cancelled");
    expect((await engine.list({ parentId: run.id })).runs).toMatchObject([{ status: "cancelled" }]);
  });

  test("a child runs once, wherever the process dies", { timeout: 180_000 }, async () => {
    const charge = workflow({ name: "charge", run: (ctx) => ctx.step("charge", () => "paid") });
    const definition = await define([step("charge", holds("steps.child.output == 'paid'"))], {
      providers: [tools({ definitions: [charge] })],
    });
    const { problems, baseline } = await crashTest(definition);
    expect([problems, baseline.verdict]).toEqual([[], "pass"]);
  });
});
