import fc from "fast-check";
import { AgentFold, AppendValidator, foldAgentLog, projectGraph } from "keelson/log";
import { describe, expect, test } from "vitest";
import { BudgetMeter } from "../../src/log/agent/budget.ts";
import { answered, asked, called, completed, logOf, returned, started, suspended, usage } from "./agent-events.ts";

const stateAfter = (...events) => foldAgentLog(logOf(started, ...events));

describe("the state of a run", () => {
  test("lists calls only when several are open, and an open write outranks the rest", () => {
    const both = stateAfter(called("write"), asked);
    expect(both).toMatchObject({ status: { kind: "NeedsReconciliation" }, pending_calls: [{ seq: 1 }, { seq: 2 }] });
    const one = stateAfter(called("write"), asked, returned(1));
    expect(one).toMatchObject({ status: { kind: "AwaitingModel" }, pending_call: { seq: 2 } });
    expect(one).not.toHaveProperty("pending_calls");
  });

  test("stays suspended until every question is answered or has timed out", () => {
    const events = [suspended("a"), suspended("b"), ["Resumed", { input: 1, seq: 2 }]];
    expect(stateAfter(...events).status).toMatchObject({ kind: "Suspended", reason: "a" });
    expect(stateAfter(...events, ["TimerFired", { seq: 1 }]).status.kind).toBe("Running");
  });

  test("keeps a question asked during a call, but not one that the run has gone past", () => {
    expect(stateAfter(called("read"), suspended("a"), returned(1)).status.kind).toBe("Suspended");
    expect(stateAfter(suspended("a"), called("read"), returned(2)).status.kind).toBe("Running");
  });

  test("charges failed model attempts", () => {
    const failure = { seq: 1, attempt: 1, error: "x", usage };
    expect(stateAfter(asked, ["AttemptFailed", failure], ["ModelCallFailed", failure])).toEqual({
      status: { kind: "Running" },
      next_seq: 4,
      usage: { input_tokens: 20, output_tokens: 2 },
    });
  });

  test("keeps the pending call when the run ends", () => {
    const state = stateAfter(called("write"), ["RunCancelled", { reason: "late" }]);
    expect(state).toMatchObject({ status: { kind: "Cancelled", reason: "late" }, pending_call: { seq: 1 } });
  });

  test("tracks calls that open and close in any order, and never changes a state it gave out", () => {
    const moves = fc.array(fc.oneof(fc.constantFrom("model", "read", "write"), fc.nat()), { maxLength: 40 });
    const property = fc.property(moves, (plan) => {
      const { events, openAfter } = interleave(plan);
      const log = logOf(...events);
      const [fold, validator] = [new AgentFold(), new AppendValidator({ calls: "concurrent" })];
      const states = log.map((envelope) => {
        expect(validator.append(envelope)).toBeUndefined();
        fold.apply(envelope);
        return fold.state();
      });
      for (const [seq, state] of states.entries()) {
        const pending = state.pending_calls ?? [state.pending_call ?? []].flat();
        const writing = openAfter[seq].some((call) => call.type === "write");
        expect(pending.map((call) => call.seq)).toEqual(openAfter[seq].map((call) => call.seq));
        expect(state.status.kind === "NeedsReconciliation").toBe(writing);
        expect(state).toEqual(foldAgentLog(log.slice(0, seq + 1)));
      }
    });
    fc.assert(property, { seed: 5, numRuns: 200 });
  });
});

/** A name opens a call of that type; a number picks an open call to complete. */
function interleave(plan) {
  const events = [started];
  const open = [];
  const openAfter = [[]];
  for (const move of plan) {
    if (typeof move === "string") {
      open.push({ seq: events.length, type: move });
      events.push(move === "model" ? asked : called(move));
    } else if (open.length > 0) {
      const [{ seq, type }] = open.splice(move % open.length, 1);
      events.push(type === "model" ? answered(seq) : returned(seq));
    }
    openAfter[events.length - 1] = [...open];
  }
  return { events, openAfter };
}

describe("the append validator", () => {
  const lastRule = (log, rules?) => {
    const validator = new AppendValidator(rules);
    return log.map((envelope) => validator.append(envelope)?.rule).at(-1);
  };
  const altered = (change) => logOf(started, completed).map((each) => (each.seq ? { ...each, ...change } : each));

  test.each([
    ["BadSchemaVersion", altered({ schema_version: 2, seq: 9 })],
    ["NonContiguousSeq", altered({ seq: 9, run_id: "other" })],
    ["ExpectedRunStarted", logOf(completed)],
    ["RunIdMismatch", altered({ run_id: "other" })],
    ["DuplicateRunStarted", logOf(started, completed, started)],
    ["AfterTerminal", logOf(started, completed, asked)],
    ["ExpectedCompletion", logOf(started, asked, returned(1))],
    ["MiscorrelatedCompletion", logOf(started, asked, answered(0))],
    ["UncorrelatedCompletion", logOf(started, asked, answered(1), answered(1))],
    ["IntentSeqMismatch", logOf(started, ["ModelCallRequested", { seq: 7, request_hash: "" }])],
  ])("reports %s", (rule, log) => {
    expect(lastRule(log)).toBe(rule);
  });

  test("still matches completions to intents when calls may overlap", () => {
    expect(lastRule(logOf(started, asked, called("read"), returned(1)), { calls: "concurrent" })).toBe(
      "UncorrelatedCompletion",
    );
  });
});

describe("a budget", () => {
  const parked = ["BudgetExceeded", { budget: { kind: "steps", limit: 1 }, observed: 1 }];
  const raise = (seq?) => ["Resumed", { input: { extend: { steps: 2 } }, seq }];
  const crossing = (...events) => {
    const meter = new BudgetMeter();
    for (const envelope of logOf(started, asked, answered(1), ...events)) meter.apply(envelope);
    return meter.test({ steps: 1, tokens: 11 })?.budget;
  };

  test("counts recorded dollars, and prices only the tokens that came without", () => {
    const meter = new BudgetMeter();
    const million = { input_tokens: 1e6, output_tokens: 0 };
    meter.addStep(million, 0.25);
    meter.addStep(million);
    expect(meter.test({ cost_usd: 1, pricing: { input_per_mtok: 3, output_per_mtok: 15 } })?.observed).toBe(3.25);
  });

  test("is raised only by the answer to its own question", () => {
    expect(crossing(parked, suspended("a"), raise())).toEqual({ kind: "steps", limit: 1 });
    expect(crossing(parked, raise())).toEqual({ kind: "tokens", limit: 11 });
    expect(crossing(parked, suspended("a"), raise(3))).toEqual({ kind: "tokens", limit: 11 });
  });
});

test("the graph projection shows each node's progress in order of first mention", () => {
  const log = logOf(
    ["GraphRunStarted", { graph_hash: "sha256:g", input: null }],
    ["NodeEntered", { node: "route" }],
    ["BranchTaken", { node: "route", case: "big" }],
    ["NodeExited", { node: "route" }],
    ["NodeSkipped", { node: "small", reason: "not taken" }],
    ["NodeEntered", { node: "refine" }],
    ["FoldIterationStarted", { node: "refine", index: 0 }],
    ["FoldIterationJoined", { node: "refine", index: 0 }],
    ["FoldConverged", { node: "refine", winner_index: 0, reason: "held" }],
    ["NodeExited", { node: "refine" }],
    ["NodeEntered", { node: "each" }],
    ["MapFannedOut", { node: "each", items: [7, 8] }],
    ["MapIterationStarted", { node: "each", index: 0, child_run: "a" }],
    ["MapIterationStarted", { node: "each", index: 1, child_run: "b" }],
    ["MapIterationJoined", { node: "each", index: 0 }],
  );
  const fold = { iterations: [{ index: 0, joined: true }], converged: { winner_index: 0, reason: "held" } };
  const iterations = [
    { index: 0, child_run: "a", joined: true },
    { index: 1, child_run: "b", joined: false },
  ];
  expect(projectGraph(log)).toEqual({
    graph_hash: "sha256:g",
    current_node: "each",
    nodes: [
      { node: "route", state: "exited", branch_case: "big" },
      { node: "small", state: "skipped", reason: "not taken" },
      { node: "refine", state: "exited", fold },
      { node: "each", state: "entered", map: { items: [7, 8], iterations } },
    ],
  });
  expect(projectGraph(log.slice(0, 4))).not.toHaveProperty("current_node");
});
