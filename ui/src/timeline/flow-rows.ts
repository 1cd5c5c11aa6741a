import type { FlowBundle } from "../../../src/flow/ir.ts";
import { walkSteps } from "../../../src/flow/ir-walk.ts";
import { describeHandler } from "../../../src/flow/report/wording.ts";
import type { FlowEvent, FlowPayload, Verdict } from "../../../src/log/flow/events.ts";
import { instanceOf } from "../../../src/log/flow/run-path.ts";
import { inWords, oneLine, placeOf } from "../format.ts";
import { RESULT_LOOKS } from "../parts/badge.tsx";
import { once, type Row, type RowView, type Timeline } from "./row.ts";

/** The log does not say which actions write, so effects are shown only with the flow's IR. */
export function flowTimeline(log: FlowEvent[], flow: FlowBundle | undefined): Timeline {
  const eventAt = (position: number): FlowEvent => log[position] as FlowEvent;
  const effects = once(() => effectsOf(log, flow));
  return {
    rows: once(() => groupRows(log)),
    timesMs: log.map(({ atMs }) => atMs),
    describe(row) {
      const event = eventAt(row[0]);
      const view = describe(event, row.length > 1 ? eventAt(row.at(-1) ?? 0).payload : undefined);
      const effect = effects().get(row[0]);
      const tone = effect === "write" && view.tone === "info" ? "warn" : view.tone;
      return { ...view, effect, tone, facts: { Path: instanceOf(event.runPath), ...view.facts } };
    },
    encloses: (position) => eventAt(position).payload.type === "stepEntered",
    endsWait: (position) =>
      eventAt(position).payload.type === "runResumed" || log[position - 1]?.payload.type === "runSuspended",
  };
}

/** By the position of each intent. A step is found by its effect hash, which an edit elsewhere leaves alone. */
function effectsOf(log: FlowEvent[], bundle: FlowBundle | undefined): Map<number, string | undefined> {
  const declared = new Map<string, string>();
  for (const step of (bundle ? [bundle.root, ...bundle.subflows] : []).flatMap(({ body }) => [...walkSteps(body)])) {
    if (step.kind !== "action") continue;
    declared.set(step.effectHash, step.effect === "readonly" ? "read" : step.idempotent ? "idempotent" : "write");
  }
  const entered = new Map<string, string | undefined>();
  const effects = new Map<number, string | undefined>();
  for (const [position, { runPath, payload }] of log.entries()) {
    if (payload.type === "stepEntered") entered.set(instanceOf(runPath), declared.get(payload.effectHash));
    if (payload.type === "actionIntent") effects.set(position, entered.get(instanceOf(runPath)));
  }
  return effects;
}

function groupRows(log: FlowEvent[]): Row[] {
  const rows: Row[] = [];
  const open = new Map<string | undefined, Row>();
  for (const [position, event] of log.entries()) {
    const { type } = event.payload;
    const row = /^(stepExited|actionSettled|humanResponded)$/.test(type) ? open.get(subjectOf(event)) : undefined;
    if (row) {
      row.push(position);
      continue;
    }
    const added: Row = [position];
    rows.push(added);
    open.set(subjectOf(event), added);
  }
  return rows;
}

function subjectOf({ runPath, payload }: FlowEvent): string | undefined {
  if (payload.type === "stepEntered" || payload.type === "stepExited") return `step ${instanceOf(runPath)}`;
  if ("callId" in payload) return `call ${payload.callId}`;
  return "requestId" in payload ? `request ${payload.requestId}` : undefined;
}

function describe({ runPath, payload }: FlowEvent, end: FlowPayload | undefined): RowView {
  const isOpen = end === undefined;
  switch (payload.type) {
    case "runStarted":
      return {
        icon: "play",
        tone: "neutral",
        title: "Started",
        summary: oneLine(payload.paramsSnapshot),
        values: { Params: payload.paramsSnapshot },
      };
    case "stepEntered": {
      const exit = end?.type === "stepExited" ? end : undefined;
      const flag =
        exit && exit.state !== "judged" ? { label: inWords(exit.state), tone: "neutral" as const } : undefined;
      const title = `Step ${placeOf(instanceOf(runPath))}`;
      return {
        icon: "flow",
        tone: "info",
        title,
        flag,
        isOpen,
        values: { Inputs: payload.resolvedInputs, Output: exit?.output },
      };
    }
    case "actionIntent": {
      const outcome = end?.type === "actionSettled" ? end.outcome : undefined;
      const [result, error] = outcome?.outcome === "succeeded" ? [outcome.result] : [undefined, outcome?.error];
      return {
        icon: "tool",
        tone: error ? "bad" : "info",
        title: payload.actionName ?? "Action",
        summary: error?.message ?? oneLine(payload.argsSnapshot),
        flag: error && { label: inWords(outcome?.outcome ?? ""), tone: "bad" },
        isOpen,
        facts: { Channel: payload.channel },
        values: { Arguments: payload.argsSnapshot, Output: result?.output, Error: error },
      };
    }
    case "humanRequested": {
      const answer = end?.type === "humanResponded" ? end : undefined;
      const summary = answer ? `${answer.actor} answered ${oneLine(answer.response)}` : payload.prompt;
      const values = { Asked: payload.prompt, Shown: payload.presents, Answer: answer?.response };
      return { icon: "person", tone: "warn", title: "Question", summary, isOpen, isWait: true, values };
    }
    case "assertionEvaluated": {
      const { assertId, result, reason } = payload.outcome;
      return {
        ...RESULT_LOOKS[result],
        title: `Assertion ${assertId}`,
        summary: reason,
        values: { Outcome: payload.outcome },
      };
    }
    case "verdictRecorded":
      return describeVerdict("Verdict", payload.verdict);
    case "runFinished":
      if (payload.verdict) return describeVerdict("Finished", payload.verdict);
      return { icon: "stop", tone: "neutral", title: inWords(payload.cause ?? "finished"), summary: payload.reason };
    case "observationRecorded":
      return { icon: "eye", tone: "neutral", title: "Observed", values: { Observation: payload.observation } };
    case "handlerTriggered":
      return { icon: "signal", tone: "warn", title: "Handler", summary: describeHandler(payload) };
    case "runSuspended":
      return { icon: "clock", tone: "neutral", title: "Suspended", summary: payload.reason ?? undefined };
    default:
      return { icon: "dot", tone: "neutral", title: inWords(payload.type), values: { Details: payload } };
  }
}

function describeVerdict(title: string, { status, summary }: Verdict): RowView {
  return { ...RESULT_LOOKS[status], title: `${title}: ${status}`, summary, values: { Summary: summary } };
}
