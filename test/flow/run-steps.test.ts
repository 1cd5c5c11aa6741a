import { createHash } from "node:crypto";
import { flow } from "keelson/flow";
import { formatRunPath } from "keelson/log";
import { scriptedModel } from "keelson/testing";
import { describe, expect, test } from "vitest";
import { storedFlow } from "../../src/flow/run/stored.ts";
import { cancelled, failed, node, timedOut } from "../support/test-provider.ts";
import { act, bank, confirm, each, holds, listParam, pay, ran, read, sees, when, x } from "./run-support.ts";

const saved = [node({ name: "Saved" })];
const scripted =
  (...answers) =>
  () =>
    answers.shift();

describe("steps", () => {
  test("an action logs entry, probe, intent, terminal, observation, assertion, verdict and exit, in that order", async () => {
    const steps = [
      pay("a", { cents: 5 }, { preflight: [sees("Saved")], expect: [{ ...sees("Saved"), assert_id: "ok" }] }),
    ];
    const { state, log } = await ran(steps, { provider: bank({ nodes: saved }) });
    expect(state).toMatchObject({ status: "completed", verdict: "pass", output: { verdict: "pass", outputs: {} } });
    const lines = (await log()).map((e) =>
      `${e.payload.type} ${formatRunPath(e.runPath).replace(/^demo@\w+/, "")}`.trim(),
    );
    expect(lines).toEqual([
      "runStarted",
      "stepEntered /a",
      "observationRecorded /a:preflight",
      "preflightProbed /a:preflight",
      "actionIntent /a#1",
      "actionSettled /a#1",
      "observationRecorded /a#1:observe",
      "assertionEvaluated /a:assert!ok",
      "verdictRecorded /a",
      "stepExited /a",
      "runFinished",
    ]);
  });

  test("params, let, foreach, if and a call carry values to the root's outputs", async () => {
    const double = {
      params: { n: { schema: { type: "number" }, required: true } },
      outputs: { n: { schema: { type: "number" }, from: x("steps.r.output.n") } },
      steps: [read("r", { n: x("params.n * 2") })],
    };
    const main = {
      ...listParam([1, 2]),
      outputs: { note: { schema: { type: "string" }, from: x("vars.note") } },
      steps: [
        { id: "name", let: { note: `run ${x("env.runId")}` } },
        each("all", "params.items", [
          { id: "twice", call: "./double.flow.yaml", inputs: { n: x("iter.item") } },
          when("big", "steps.twice.output.n > 2", [pay("p", { cents: x("steps.twice.output.n") })], [read("q")]),
        ]),
      ],
    };
    const { state, provider, exits } = await ran(main, { callees: { double }, start: { id: "r1" } });
    expect(state.output).toEqual({ verdict: null, outputs: { note: "run r1" } });
    expect(provider.calls.map((call) => call.arguments)).toEqual([{ n: 2 }, {}, { n: 4 }, { cents: 4 }]);
    expect((await exits()).filter(([, how]) => how === "skipped")).toEqual([
      ["all[0]/big/p", "skipped"],
      ["all[1]/big/q", "skipped"],
    ]);
  });

  test("params are checked before a run exists", async () => {
    const { engine, definition } = await ran({ ...listParam([]), steps: [read("a")] });
    await expect(engine.start(definition, { itms: [] })).rejects.toThrow("did you mean items");
    await expect(engine.start(definition, { items: 3 })).rejects.toMatchObject({ code: "invalid_input" });
    await expect(engine.start(definition, [])).rejects.toThrow("must be an object");
  });

  test("a fail blocks the rest, children before containers, and later rounds never appear", async () => {
    const body = [read("check", {}, holds("iter.item < 2")), when("maybe", "true", [pay("inner")])];
    const { state, exits, provider } = await ran({
      ...listParam([2, 1]),
      steps: [each("all", "params.items", body), pay("last")],
    });
    expect(state).toMatchObject({ status: "failed", verdict: "fail" });
    expect(state.reason).toContain("iter.item = 2");
    expect(await exits()).toEqual([
      ["all[0]/check", "judged"],
      ["all[0]/maybe/inner", "blocked"],
      ["all[0]/maybe", "blocked"],
      ["all", "judged"],
      ["last", "blocked"],
    ]);
    expect(provider.count("pay")).toBe(0);
  });

  test("missing evidence is unknown, which does not halt, and an action without assertions has no verdict", async () => {
    const { state, verdicts, payloads } = await ran([{ id: "look", expect: [sees("Saved")] }, pay("next")], {
      provider: bank({ nodes: null }),
    });
    expect(state).toMatchObject({ status: "completed", verdict: "unknown" });
    expect(await verdicts()).toEqual({ look: "unknown" });
    const [troubled, unverified] = await payloads("stepExited");
    expect(troubled.providerStateSummary).toMatchObject({
      deviceId: "default",
      health: { ok: true },
      platform: "test",
    });
    expect(unverified).toEqual({ type: "stepExited", state: "judged", output: { cents: 500 } });
  });

  test("an input that cannot be evaluated fails the step, and no handler hears of it", async () => {
    const steps = [
      read("a"),
      pay("b", { cents: x("steps.a.output.nope") }, { on_fail: { continue: {}, max_triggers: 1 } }),
    ];
    const { state, provider, payloads } = await ran(steps);
    expect(state.reason).toContain("steps.a.output.nope has no value");
    expect([provider.count("pay"), await payloads("handlerTriggered")]).toEqual([0, []]);
  });

  test("an output of null is bound as null after a restart, and inputs are not evaluated again", async () => {
    const steps = [
      act("a", "nothing", "readonly", {}, { expect_schema: { type: "null" } }),
      confirm("ask"),
      read("b", { was: x("steps.a.output") }),
    ];
    const run = await ran(steps, { provider: bank({ actions: { nothing: () => null } }) });
    await run.restart();
    expect((await run.answer({ decision: "go" })).status).toBe("completed");
    expect(run.provider.calls.map((call) => call.arguments)).toEqual([{}, { was: null }]);
    expect(await run.at("preflightProbed", ({ outcomes }) => outcomes)).toEqual([["b", []]]);
  });

  test("a run goes on from the flow that is stored with it", async () => {
    const run = await ran([confirm("ask"), pay("a")]);
    const revived = flow(await storedFlow(run.engine, run.state.definition), { providers: [run.provider] });
    await run.restart([revived]);
    expect((await run.answer({ decision: "go" })).verdict).toBe("pass");
  });

  test("a target that drifted from its lock blocks the run, shows the difference and is sent nothing", async () => {
    const run = await ran([confirm("ask"), pay("a")]);
    run.provider.options.schemas = { pay: { type: "object", required: ["iban"] } };
    const { blocked } = await run.answer({ decision: "go" });
    expect(blocked).toMatchObject({ code: "capability_drift", reason: expect.stringContaining("pay") });
    expect(run.provider.count()).toBe(0);
    run.provider.options.schemas = {};
    expect((await run.resume()).verdict).toBe("pass");
  });
});

describe("outcomes", () => {
  const retry = { max_attempts: 3, backoff_ms: { initial: 100, factor: 2, max: 1000 }, retry_on: ["target_stale"] };

  test("a listed error is tried again after its back-off, under a new call id and the same key", async () => {
    const provider = bank({ actions: { pay: scripted(failed("target_stale"), failed("target_stale"), {}) } });
    const { state, log } = await ran([pay("a", {}, { retry })], { provider, skip: true });
    expect(state.status).toBe("completed");
    const times = (await log()).filter(({ payload }) => payload.type === "actionIntent").map(({ atMs }) => atMs);
    expect(times.map((atMs) => atMs - times[0])).toEqual([0, 100, 300]);
    expect(new Set(provider.calls.map((call) => call.callId)).size).toBe(3);
    expect(new Set(provider.calls.map((call) => call.idempotencyKey)).size).toBe(1);
  });

  test("a long back-off parks the run and survives a restart", async () => {
    const provider = bank({ actions: { pay: scripted(failed("target_stale"), {}) } });
    const run = await ran([pay("a", {}, { retry: { ...retry, backoff_ms: 3_600_000 } })], { provider });
    expect(run.state.status).toBe("waiting");
    await run.restart();
    await run.clock.advance("50m");
    expect(provider.count()).toBe(1);
    await run.clock.advance("10m");
    expect([(await run.rest()).status, provider.count()]).toEqual(["completed", 2]);
  });

  test.each([
    ["bind_arguments_invalid", () => failed("bind_arguments_invalid"), "failed", "fail"],
    ["an unlisted retryable error", () => failed("busy", true), "failed", "fail"],
    ["a timeout with no assertions", timedOut, "completed", "unknown"],
    ["session_degraded", () => failed("session_degraded"), "completed", "unknown"],
    ["a cancelled action", cancelled, "failed", undefined],
  ])("%s on a read is sent once", async (_, echo, status, verdict) => {
    const { state, provider } = await ran([read("a", {}, { retry })], { provider: bank({ actions: { echo } }) });
    expect([state.status, state.verdict, provider.count()]).toEqual([status, verdict, 1]);
  });

  test("a read that timed out is judged from a fresh observation", async () => {
    const provider = bank({ nodes: saved, actions: { echo: timedOut } });
    expect((await ran([read("a", {}, { expect: [sees("Saved")] })], { provider })).state.verdict).toBe("pass");
  });

  test("a lost transport suspends the run, and a resume sends the read again", async () => {
    const run = await ran([read("a")], {
      provider: bank({ actions: { echo: () => Promise.reject(new Error("no route")) } }),
    });
    expect(run.state.blocked).toMatchObject({ code: "transport_lost", reason: expect.stringContaining("no route") });
    run.provider.options.actions.echo = () => ({});
    expect((await run.resume()).status).toBe("completed");
  });

  const tap = {
    id: "a",
    tap: { element: { css: "#go", name: "Go" } },
    locate_via: ["dom", "uiTree"],
    expect: [sees("Saved")],
  };

  test("a final failure moves on to the next channel of the act chain", async () => {
    const provider = bank({
      platform: "web",
      nodes: saved,
      actions: { tapElement: scripted(failed("not_found"), {}) },
    });
    const { state, at } = await ran([tap], { provider });
    expect(state.verdict).toBe("pass");
    expect((await at("actionIntent", (p) => `${p.chainIndex} ${p.channel}`)).map(([, slot]) => slot)).toEqual([
      "1 dom",
      "2 uiTree",
    ]);
  });

  test.each([
    ["standard", "pass"],
    ["strict", "unknown"],
  ])("a fallback to coordinates degrades the verdict, which a %s flow ends as %s", async (verdict_policy, status) => {
    const context = { contextKind: "web", contextId: "main", documentEpoch: 1 };
    const execution = { mode: "coordinateFallback", context, fallbackReason: "platformLimitation" };
    const result = { callId: "c", startedAtMs: 0, finishedAtMs: 0, output: {}, evidence: [], execution };
    const provider = bank({
      platform: "web",
      nodes: saved,
      actions: { tapElement: () => ({ outcome: "succeeded", result }) },
    });
    const { payloads } = await ran({ verdict_policy, steps: [tap] }, { provider });
    expect((await payloads("runFinished"))[0].verdict).toMatchObject({ status, degraded: true });
  });
});

describe("evidence", () => {
  const look = [{ id: "look", expect: [sees("Saved")] }];

  test("observations are stored by content hash", async () => {
    const { payloads, engine } = await ran(look, { provider: bank({ nodes: saved }) });
    const [{ observation }] = await payloads("observationRecorded");
    for (const { sha256 } of [observation.screenshot, observation.uiSnapshot]) {
      expect(
        createHash("sha256")
          .update(await engine.blob(sha256))
          .digest("hex"),
      ).toBe(sha256);
    }
  });

  test.each([
    [() => Promise.reject(new Error("expired")), "expired"],
    [async () => Buffer.from("other bytes"), "its bytes have the digest"],
  ])("evidence that cannot be had is a gap, and the step is unknown", async (fetchEvidence, reason) => {
    const { state, payloads } = await ran(look, { provider: bank({ nodes: saved, session: { fetchEvidence } }) });
    expect(state.verdict).toBe("unknown");
    expect((await payloads("verdictRecorded"))[0].localizationGaps[0].reason).toContain(reason);
  });

  test.each([
    [null, { status: "pass", degraded: true }],
    [[], { status: "fail", degraded: false }],
  ])("with the tree %o, a vision model that says yes gives %o", async (nodes, verdict) => {
    const steps = [
      { id: "look", expect: [{ ...sees("Saved"), visual: "It says Saved", verify_via: ["uiTree", "vision"] }] },
    ];
    const { payloads } = await ran(steps, { provider: bank({ nodes }), vision: scriptedModel(["YES"]) });
    expect((await payloads("runFinished"))[0].verdict).toMatchObject(verdict);
  });

  test("verdicts are written back, and a failure to do so changes nothing", async () => {
    const { provider } = await ran(look, { provider: bank({ nodes: saved }) });
    expect([provider.verdicts.map(({ status }) => status), provider.ends.at(-1)]).toEqual([
      ["pass", "pass"],
      "completed",
    ]);
    const recordVerdict = () => Promise.reject(new Error("archive is full"));
    const { state, log } = await ran(look, { provider: bank({ nodes: saved, session: { recordVerdict } }) });
    expect(state.verdict).toBe("pass");
    expect((await log()).flatMap(({ payload }) => payload.remoteArchivalError ?? [])).toEqual([
      "archive is full",
      "archive is full",
    ]);
  });

  test("each resume logs its session's cursor, and a suspension the lineage", async () => {
    const run = await ran([confirm("one"), confirm("two")]);
    await run.answer({ decision: "go" });
    const [{ eventCursor }] = await run.payloads("runResumed");
    const [first, second] = (await run.payloads("runSuspended")).map((p) => p.providerStateSummary.sessionLineage);
    expect(second).toEqual([...first, eventCursor.sessionId]);
  });
});

describe("secrets", () => {
  test("a secret is resolved at each dispatch, and no echo of it is stored", async () => {
    const values = { TOKEN: "first-s3cret" };
    const provider = bank({ nodes: [node({ name: "Saved", text: "token first-s3cret" })] });
    provider.options.actions.pay = ({ auth }) => Promise.reject(new Error(`refused ${auth}`));
    const auth = `Bearer ${x("secrets.TOKEN")}`;
    const steps = [read("a", { auth }, { expect: [sees("Saved")] }), pay("b", { auth }, { idempotent: true })];
    const run = await ran(steps, { provider, open: { secrets: (name) => values[name] } });
    expect(run.state.reason).toContain("refused Bearer [secret TOKEN]");
    values.TOKEN = "second-s3cret";
    provider.options.actions.pay = () => undefined;
    expect((await run.resume()).verdict).toBe("pass");
    expect(provider.calls.map((call) => call.arguments.auth)).toEqual([
      "Bearer first-s3cret",
      "Bearer first-s3cret",
      "Bearer second-s3cret",
    ]);
    const blobs = await Promise.all((await run.store.blobsOf(run.run.id)).map((hash) => run.store.blob(hash)));
    const stored = JSON.stringify([
      await run.log(),
      await run.store.run(run.run.id),
      blobs.map((bytes) => Buffer.from(bytes).toString()),
    ]);
    expect(stored).toContain("token [secret TOKEN]");
    expect(stored).not.toContain("s3cret");
  });

  test("a missing secret blocks the run before any intent", async () => {
    const { state, payloads } = await ran([pay("a", { auth: x("secrets.TOKEN") })], {
      open: { secrets: () => undefined },
    });
    expect([state.blocked.code, await payloads("actionIntent")]).toEqual(["missing_secret", []]);
  });
});
