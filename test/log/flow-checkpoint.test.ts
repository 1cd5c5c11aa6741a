import { CheckpointFold, foldCheckpoint, parseRunPath, readFlowLog } from "keelson/log";
import { describe, expect, test } from "vitest";

const hash = (digit) => `sha256:${digit.repeat(64)}`;
const started = {
  type: "runStarted",
  irHash: hash("a"),
  lockfileDigest: hash("b"),
  paramsSnapshot: {},
  supervisePolicy: null,
};
const entered = (stepId, resolvedInputs = null) => ({
  type: "stepEntered",
  stepId,
  effectHash: hash("c"),
  judgeHash: hash("d"),
  resolvedInputs,
});
const exited = { type: "stepExited", state: "judged" };
const judged = (status) => ({
  type: "verdictRecorded",
  verdict: { status, degraded: false, summary: "", evidence: [] },
});
const pushed = (irHash, more = {}) => ({
  type: "callFramePushed",
  frame: { flowId: "g", irHash, callStepId: "c", inputsSnapshot: { irHash }, vars: {}, iterStack: [], nextIndex: 0 },
  ...more,
});
const settled = {
  type: "actionSettled",
  callId: "1",
  outcome: { outcome: "failed", error: { code: "x", message: "", retryable: false } },
};
const gate = { type: "humanRequested", requestId: "r", purpose: "supervision", prompt: "?", presents: [] };
const decided = (decision) => ({
  type: "humanResponded",
  requestId: "r",
  purpose: "supervision",
  response: { decision },
  actor: "test",
});
const CALL = "/c/call→g@eeeeeeee";

const log = (...entries) =>
  [["", started], ...entries].map(([path, payload], index) => ({
    runId: "run",
    seq: index + 1,
    atMs: 0,
    runPath: JSON.parse(
      JSON.stringify(parseRunPath(`f@aaaaaaaa${path}`)).replace(/sha256:(.)\1+/g, (_, digit) => hash(digit)),
    ),
    payload,
  }));
const fold = (...entries) => foldCheckpoint(log(...entries));

describe("the checkpoint", () => {
  test("of no events is undefined", () => expect(foldCheckpoint([])).toBeUndefined());

  test("holds an intent until its terminal", () => {
    const open = [
      ["/a", entered("a")],
      ["/a#1", { type: "actionIntent", callId: "1", argsSnapshot: {}, chainIndex: 2 }],
    ];
    expect(fold(...open).frontier).toMatchObject({ state: "acting", pendingIntent: { callId: "1" } });
    expect(fold(...open, ["/a#1", settled]).frontier).not.toHaveProperty("pendingIntent");
    const { completed, frames } = fold(...open, ["/a#1", settled], ["/a", exited]);
    expect(completed[0].attempts).toEqual([{ callId: "1", outcome: settled.outcome, chainIndex: 2 }]);
    expect(frames[0].nextIndex).toBe(1);
  });

  test("offers a callee's outputs, null included, as the call's output", () => {
    const call = (popped) =>
      fold(
        [CALL, entered("c")],
        [CALL, pushed(hash("e"))],
        [CALL, { type: "callFramePopped", ...popped }],
        [CALL, exited],
      );
    expect(call({ outputs: null }).completed[0]).toHaveProperty("output", null);
    expect(call({}).completed[0]).not.toHaveProperty("output");
  });

  test("rebases a frame without touching its inputs", () => {
    const { frames } = fold(
      [CALL, entered("c")],
      [CALL, pushed(hash("e"))],
      [CALL, pushed(hash("f"), { rebase: true })],
    );
    expect(frames).toHaveLength(2);
    expect(frames[1]).toMatchObject({ irHash: hash("f"), inputsSnapshot: { irHash: hash("e") } });
  });

  test("derives rounds from the open steps, and counts only direct children", () => {
    const { frames } = fold(
      ["/each", entered("each", { items: [1, 2], as: "n" })],
      ["/each[0]/a", entered("a")],
      ["/each[0]/a", exited],
      ["/each[1]/a", entered("a")],
    );
    expect(frames[0]).toMatchObject({ iterStack: [{ as: "n", index: 1 }], nextIndex: 0 });
  });

  test("keeps a gate open after `suspend`", () => {
    const asked = [
      ["/a", entered("a")],
      ["/a", gate],
    ];
    const parked = ["", { type: "runSuspended", reason: null }];
    expect(fold(...asked, ["/a", decided("suspend")], parked)).toMatchObject({
      status: "awaitingHuman",
      humanPending: { requestId: "r" },
    });
    expect(fold(...asked, ["/a", decided("proceed")], parked).status).toBe("suspended");
  });

  test("puts a later verdict on the finished record, and leaves earlier views alone", () => {
    const events = log(["/a", entered("a")], ["/a", judged("fail")], ["/a", exited], ["/a", judged("pass")]);
    const running = new CheckpointFold();
    const views = events.map((event) => {
      running.apply(event);
      return running.view();
    });
    expect(views.at(-1).completed[0].verdict.status).toBe("pass");
    expect(views).toEqual(events.map((_, index) => foldCheckpoint(events.slice(0, index + 1))));
  });

  test.each([
    ["a second time", log(["", started])],
    ["before runStarted", log(["/a", entered("a")]).slice(1)],
    ["outside any step", log(["/a", exited])],
    ["outside any step", log(["/a#1", settled])],
    ["never entered", log(["/a", judged("pass")])],
    ["no open request", log(["/a", decided("proceed")])],
    ["not open", log([CALL, pushed(hash("e"), { rebase: true })])],
    ["root frame", log(["", { type: "callFramePopped" }])],
    ["does not come after", log(["/a", entered("a")]).map((event) => ({ ...event, seq: 1 }))],
    ["is not of run", log(["/a", entered("a")]).map((event) => ({ ...event, runId: `run-${event.seq}` }))],
  ])("refuses a damaged log: %s", (fault, events) => {
    expect(() => readFlowLog(JSON.stringify(events))).toThrow(fault);
  });
});
