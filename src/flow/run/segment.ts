// One segment: open the sessions, take in an edit, walk the flow, then suspend or finish.
import type { Definition } from "../../kernel/definition.ts";
import type { Segment as Choices } from "../../kernel/run-view.ts";
import type { AlignmentReport, EventCursor, SupervisePolicy } from "../../log/flow/events.ts";
import type { Alignment } from "../align/align.ts";
import type { LockedFlow } from "../lock.ts";
import { breakpointsOf, dropBreakpoints } from "./breakpoints.ts";
import { Evidence } from "./evidence.ts";
import type { FlowOptions } from "./flow.ts";
import { closeOpenSteps } from "./frame.ts";
import { Interrupt } from "./interrupt.ts";
import type { FlowLog } from "./log.ts";
import { environmentOf, FlowScope } from "./scope.ts";
import { forgetProviders, Sessions } from "./sessions.ts";
import { rootPath } from "./span.ts";
import { restate } from "./step.ts";
import type { Segment } from "./task.ts";
import { Walk } from "./walk.ts";

interface Plan {
  log: FlowLog;
  flow: LockedFlow;
  options: FlowOptions;
  choices: Choices;
  edit: { alignment: Alignment; definition: Definition } | undefined;
}

/** Returns why the run was suspended. It does not return when the run ends. */
export async function runSegment(plan: Plan): Promise<string> {
  const { log, flow, options } = plan;
  const { run, progress } = log;
  const env = environmentOf(run.id, progress, flow, options);
  const sessions = new Sessions(run, env.deviceId);
  const evidence = new Evidence(run, sessions);
  const segment: Segment = {
    log,
    flow,
    sessions,
    evidence,
    archive: { readEvidence: evidence.read, vision: options.vision },
    breakpoints: await breakpointsOf(log, plan.choices),
    unprobed: run.length > 1,
    walkFlow: (place) => walk.body(place, place.scope.flow.body),
  };
  const walk = new Walk(segment);
  await begin(plan, sessions);
  const scope = new FlowScope(flow.root, progress.params, env);
  try {
    return await finish(segment, scope, await segment.walkFlow({ scope, path: log.root }));
  } catch (thrown) {
    if (!(thrown instanceof Interrupt)) throw thrown;
    if (thrown.kind === "suspend") return suspend(segment, thrown.reason);
    await sessions.end(log.isCancelled ? "cancelled" : "failed");
    dropBreakpoints(log, segment.breakpoints);
    return finishEarly(log);
  }
}

async function begin(plan: Plan, sessions: Sessions): Promise<void> {
  const { log, flow, options, edit } = plan;
  const { run, progress } = log;
  try {
    if (edit?.alignment.hasWork !== false) await sessions.open(flow, options.providers);
  } catch (error) {
    // A run that has ended cannot show as blocked, so it takes the edit first. Nothing is sent either way.
    if (progress.finished) logResume(plan, undefined);
    throw error;
  }
  const isUntouched = run.length === 1 && !edit && policyOf(plan) === progress.supervision;
  if (!isUntouched) logResume(plan, await sessions.cursor());
}

/**
 * Whoever begins a segment chooses its policy. One that an answer, a timer or recovery begins has nobody to choose,
 * and neither has a child, so these carry the last one on.
 */
function policyOf({ log: { run, progress }, choices }: Plan): SupervisePolicy | null {
  const isChosen = choices.chosen && progress.suspension !== undefined && run.row.parentId === null;
  return choices.supervise ?? strictest(isChosen ? null : progress.supervision, run.services.supervise);
}

function strictest(...policies: (SupervisePolicy | null | undefined)[]): SupervisePolicy | null {
  return (["all", "mutating"] as const).find((policy) => policies.includes(policy)) ?? null;
}

/** All in one tick, so that an edit is in the log whole or not at all. */
function logResume(plan: Plan, eventCursor: EventCursor | undefined): void {
  const { log, flow, edit } = plan;
  const { progress } = log;
  const { lockfileDigest } = flow.root;
  // Listing every kept step on every plain resume would make the log quadratic.
  const unchanged: AlignmentReport = { entries: [], resumePoint: progress.open.at(-1)?.path, requiresConfirmation: [] };

  log.append(rootPath(flow.root), {
    type: "runResumed",
    alignmentReport: edit?.alignment.report ?? unchanged,
    supervisePolicy: policyOf(plan),
    eventCursor,
    lockfileDigest: lockfileDigest === progress.lockfileDigest ? undefined : lockfileDigest,
  });
  if (!edit) return;
  log.run.adopt(edit.definition);
  const { visits } = edit.alignment;
  const keptOpen = new Set(visits.filter(({ isKept }) => isKept).map(({ span }) => span));
  closeOpenSteps(log, (span) => keptOpen.has(span));
  for (const { step, span, rejudged } of visits) {
    if (!span || !rejudged) continue;
    const { verdict, output } = rejudged;
    const superseding = verdict && { ...verdict, supersedes: span.judged && `seq:${span.judged.seq}` };
    const standsAlone = !superseding || (span.exit?.state === "aborted" && superseding.status === "pass");
    if (standsAlone) restate(log, step, span, { verdict: superseding, output });
    else log.append(span.path, { type: "verdictRecorded", verdict: superseding });
  }
}

async function suspend({ log, sessions, breakpoints }: Segment, reason: string): Promise<string> {
  const providerStateSummary = await sessions.summary(log.progress.sessionLineage);
  await sessions.end("shutdown");
  dropBreakpoints(log, breakpoints);
  // Any suspension fulfils a request to stop, and only a wake that comes later may lift it.
  log.consumeAll("stop");
  log.consumeAll("wake");
  log.append(log.root, { type: "runSuspended", reason, providerStateSummary });
  return reason;
}

async function finish(segment: Segment, scope: FlowScope, isHalted: boolean): Promise<never> {
  const { log, sessions, flow } = segment;
  const { verdict, outputs: value } = scope.ending(isHalted);
  const remoteArchivalError = verdict ? await sessions.writeBack(verdict) : undefined;
  const isFinal = (verdict?.status ?? "pass") === "pass";
  if (isFinal && !sessions.isOpen) await forgetProviders(log.run);
  await sessions.end(isFinal ? "completed" : "failed");
  dropBreakpoints(log, segment.breakpoints);
  // With no verdict and no outputs, a log whose last step was ended by an edit would read as aborted.
  const outputs = flow.root.outputs.length > 0 || (!verdict && log.progress.isUnwinding) ? value : undefined;
  return log.run.finish([
    { runPath: log.root, payload: { type: "runFinished", verdict, remoteArchivalError, outputs } },
  ]);
}

/** Ends the run as cancelled if a cancel has come, and otherwise as aborted. */
export function finishEarly(log: FlowLog): Promise<never> {
  const { cancel } = log;
  closeOpenSteps(log);
  const ending = cancel && ({ cause: "cancelled", reason: cancel.reason } as const);
  return log.run.finish([{ runPath: log.root, payload: { type: "runFinished", verdict: null, ...ending } }]);
}
