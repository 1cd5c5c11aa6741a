import { KeelsonError } from "../../log/errors.ts";
import { type Checkpoint, foldCheckpoint } from "../../log/flow/checkpoint.ts";
import type { EvidenceLists, FlowEvent, FlowPayload, RunPath } from "../../log/flow/events.ts";
import { formatRunPath, instanceOf } from "../../log/flow/run-path.ts";
import type { FlowBundle } from "../ir.ts";
import { stepPointers } from "../ir-walk.ts";
import { type FlowReport, STEP_RESULTS, type StepReport } from "./model.ts";

/** What a flow run did, from its log alone. The flow's IR adds the place of each step in its file. */
export function buildReport(events: FlowEvent[], flow?: FlowBundle): FlowReport {
  return reportFrom(foldCheckpoint(events), events, flow);
}

/** For a caller that has folded these events already. */
export function reportFrom(view: Checkpoint | undefined, events: FlowEvent[], flow?: FlowBundle): FlowReport {
  const steps = new StepFold(sourcePlaces(flow));
  const [first, last] = [events[0], events.at(-1)];
  let rest: FlowEvent | undefined;
  let segments = 1;
  for (const event of events) {
    steps.apply(event);
    if (event.payload.type.startsWith("run")) rest = event;
    if (event.payload.type === "runResumed") segments++;
  }
  if (!view || !first || !last)
    throw new KeelsonError("empty_log", { message: "The run has not started, so there is nothing to report." });
  const reports = steps.ordered(view.humanPending?.runPath);
  return {
    runId: view.runId,
    flowId: view.frames[0]?.flowId ?? "",
    irHash: view.irHash,
    ...outcome(rest?.payload, view.humanPending !== undefined, steps.wasAborted),
    params: view.paramsSnapshot,
    startedAtMs: first.atMs,
    durationMs: last.atMs - first.atMs,
    segments,
    counts: countResults(reports),
    steps: reports,
  };
}

type Outcome = Pick<FlowReport, "result" | "verdict" | "reason" | "outputs" | "remoteArchivalError">;

function outcome(last: FlowPayload | undefined, isWaiting: boolean, wasAborted: boolean): Outcome {
  if (last?.type === "runFinished") {
    const { type, verdict, cause, ...rest } = last;
    return {
      result: cause ?? verdict?.status ?? (wasAborted ? "aborted" : "unverified"),
      ...(verdict && { verdict }),
      ...rest,
    };
  }
  const reason = last?.type === "runSuspended" && last.reason !== null ? { reason: last.reason } : {};
  return { result: isWaiting ? "waiting" : last?.type === "runSuspended" ? "suspended" : "running", ...reason };
}

function countResults(steps: StepReport[]): FlowReport["counts"] {
  const counts = STEP_RESULTS.map((result) => [result, steps.filter((step) => step.result === result).length]);
  return Object.fromEntries(counts.filter(([, count]) => count !== 0));
}

/** By `flowId/stepId`. */
function sourcePlaces(bundle: FlowBundle | undefined): Map<string, string> {
  const places = new Map<string, string>();
  for (const flow of bundle ? [bundle.root, ...bundle.subflows] : []) {
    const entries = new Map(flow.sourceMap.map((entry) => [entry.irPath, entry]));
    for (const [pointer, { stepId }] of stepPointers(flow.body)) {
      const entry = entries.get(pointer);
      if (entry) places.set(`${flow.flowId}/${stepId}`, `${entry.file}:${entry.span.startLine}:${entry.span.startCol}`);
    }
  }
  return places;
}

/** `isJudged` says that the step's assertions belong to a verdict that has been recorded. */
type Entry = { step: StepReport; parent: Entry | undefined; isJudged?: boolean };

class StepFold {
  /** Whether the latest step to end was aborted. */
  wasAborted = false;
  readonly #places: Map<string, string>;
  /** In the order in which each instance was last entered. */
  readonly #entries = new Map<string, Entry>();

  constructor(places: Map<string, string>) {
    this.#places = places;
  }

  apply(event: FlowEvent): void {
    const { payload, runPath, atMs } = event;
    if (payload.type === "stepEntered") this.#enter(event, payload);
    if (payload.type === "stepExited") this.wasAborted = payload.state === "aborted";
    if (payload.type === "runResumed") this.#markRemoved(payload);
    const entry = this.#owner(runPath);
    if (entry === undefined) return;
    const { step } = entry;
    if (entry.isJudged && startsNewJudgment(step, payload)) [step.assertions, entry.isJudged] = [[], false];
    if (payload.type === "verdictRecorded") entry.isJudged = true;
    if (step.result === "open") step.durationMs = atMs - step.startedAtMs;
    record(step, payload);
  }

  ordered(waitingAt: RunPath | undefined): StepReport[] {
    const waiting = waitingAt && this.#owner(waitingAt)?.step;
    if (waiting) waiting.result = "waiting";
    const children = new Map<string | undefined, StepReport[]>();
    for (const { step, parent } of this.#entries.values()) {
      const siblings = children.get(parent?.step.instance) ?? [];
      children.set(parent?.step.instance, siblings);
      siblings.push(step);
    }
    const below = (instance?: string): StepReport[] =>
      (children.get(instance) ?? []).flatMap((step) => [step, ...below(step.instance)]);
    return below();
  }

  /** The innermost step on a path. A handler's question has no span of its own, so it goes to its host. */
  #owner(path: RunPath): Entry | undefined {
    for (let length = path.length; length > 1; length--) {
      const entry = this.#entries.get(instanceOf(path.slice(0, length)));
      if (entry) return entry;
    }
    return undefined;
  }

  #enter(
    { runPath, atMs }: FlowEvent,
    { stepId, effectHash, judgeHash, resolvedInputs }: FlowPayload<"stepEntered">,
  ): void {
    const instance = instanceOf(runPath);
    const above = runPath.slice(0, -1);
    const parent = this.#owner(above);
    const earlier = this.#entries.get(instance)?.step;
    const source = this.#places.get(`${flowIdAt(above)}/${stepId}`);
    const step: StepReport = {
      instance,
      path: formatRunPath(runPath),
      stepId,
      label: instance.slice((parent?.step.instance ?? flowIdAt(above)).length).replace(/^\//, ""),
      depth: parent ? parent.step.depth + 1 : 0,
      result: "open",
      superseded: earlier?.verdict ? [...earlier.superseded, earlier.verdict] : [],
      executions:
        1 + (earlier === undefined ? 0 : earlier.executions - (/^(skipped|blocked)$/.test(earlier.result) ? 1 : 0)),
      startedAtMs: atMs,
      durationMs: 0,
      effectHash,
      judgeHash,
      ...(source && { source }),
      inputs: resolvedInputs,
      preflight: [],
      tries: [],
      observations: [],
      assertions: [],
      evidence: [],
      gaps: [],
      handlers: [],
      questions: [],
    };
    this.#entries.delete(instance);
    this.#entries.set(instance, { step, parent });
  }

  #markRemoved({ alignmentReport }: FlowPayload<"runResumed">): void {
    for (const entry of alignmentReport.entries) {
      const step = entry.class === "orphaned" ? this.#entries.get(instanceOf(entry.runPath))?.step : undefined;
      if (step) step.result = "removed";
    }
  }
}

/** A person who overrules an open step looks at its assertions. A retry, or an edit after its end, makes them stale. */
function startsNewJudgment({ result }: StepReport, { type }: FlowPayload): boolean {
  return type === "verdictRecorded" ? result !== "open" : type === "actionIntent" || type === "assertionEvaluated";
}

function flowIdAt(path: RunPath): string {
  const frame = path.findLast((candidate) => candidate.kind === "flow" || candidate.kind === "call");
  return frame?.kind === "call" ? frame.calleeFlowId : (frame?.flowId ?? "");
}

function record(step: StepReport, payload: FlowPayload): void {
  switch (payload.type) {
    case "preflightProbed":
      step.preflight = payload.outcomes;
      break;
    case "actionIntent": {
      const { type, chainIndex, argsSnapshot, ...call } = payload;
      step.tries.push({ ...call, args: argsSnapshot });
      break;
    }
    case "actionSettled": {
      const { outcome } = payload;
      const ending = outcome.outcome === "succeeded" ? { output: outcome.result.output } : { error: outcome.error };
      Object.assign(step.tries.findLast(({ callId }) => callId === payload.callId) ?? {}, {
        outcome: outcome.outcome,
        ...ending,
      });
      break;
    }
    case "observationRecorded": {
      const { screenshot, uiSnapshot } = payload.observation;
      step.observations.push(payload.observation);
      addEvidence(step, { localized: [screenshot, uiSnapshot].filter((ref) => ref !== undefined) });
      break;
    }
    case "assertionEvaluated":
      step.assertions = [
        ...step.assertions.filter(({ assertId }) => assertId !== payload.outcome.assertId),
        payload.outcome,
      ];
      break;
    case "verdictRecorded":
      judge(step, payload);
      break;
    case "stepExited":
      exit(step, payload);
      break;
    case "handlerTriggered": {
      const { type, ...handler } = payload;
      step.handlers.push(handler);
      break;
    }
    case "humanRequested": {
      const { type, decisions, outputSchema, ...question } = payload;
      step.questions.push(question);
      break;
    }
    case "humanResponded": {
      const { requestId, response, actor } = payload;
      Object.assign(step.questions.findLast((question) => question.requestId === requestId) ?? {}, { response, actor });
    }
  }
}

function judge(step: StepReport, payload: FlowPayload<"verdictRecorded">): void {
  if (step.verdict) step.superseded.push(step.verdict);
  step.verdict = payload.verdict;
  if (payload.remoteArchivalError !== undefined) step.remoteArchivalError = payload.remoteArchivalError;
  if (step.result !== "open") step.result = payload.verdict.status;
  addEvidence(step, payload);
}

function exit(step: StepReport, payload: FlowPayload<"stepExited">): void {
  const { state, output } = payload;
  if (output !== undefined) step.output = output;
  addEvidence(step, payload);
  if (state === "skipped" || state === "blocked" || state === "aborted") step.result = state;
  else step.result = step.verdict?.status ?? (step.tries.length > 0 ? "unverified" : "done");
}

function addEvidence(step: StepReport, { localized = [], localizationGaps = [] }: EvidenceLists): void {
  step.evidence.push(...localized.filter(({ sha256 }) => !step.evidence.some((known) => known.sha256 === sha256)));
  step.gaps.push(...localizationGaps);
}
