import { assert } from "../../log/errors.ts";
import { leavesGateOpen } from "../../log/flow/checkpoint.ts";
import type { AlignmentReport, FlowEvent, FlowPayload, RunPath, SupervisePolicy } from "../../log/flow/events.ts";
import { instanceOf } from "../../log/flow/run-path.ts";
import type { JsonObject } from "../../log/json/value.ts";
import { isAdjudication } from "./answers.ts";
import { REASONS } from "./interrupt.ts";
import {
  type Attempt,
  acrossFrames,
  type Frame,
  isWithin,
  latestRound,
  type Question,
  type Round,
  type Span,
  siteOf,
  type Trigger,
} from "./span.ts";

/** The reason that marks an alignment entry whose step must be approved again before it acts. */
export const NEEDS_APPROVAL = "changed since it was approved: a person is asked again before it acts";

/** The fold that the runner and the aligner read. Unlike the checkpoint it keeps handlers, rounds and edits. */
export class Progress {
  params: JsonObject = {};
  rootHash = "";
  /** The hash of every version of the flow that the run has had. */
  readonly versions = new Set<string>();
  lockfileDigest = "";
  deviceId: string | undefined;
  finished: FlowPayload<"runFinished"> | undefined;
  /** Where the latest segment began. */
  segmentSeq = 1;
  /** Outermost first. */
  readonly open: Span[] = [];
  readonly frames: { frame: Frame; host: Span }[] = [];
  /** The latest span of each instance. Skipped and blocked steps have none. */
  readonly latest = new Map<string, Span>();
  /** The instances logged as skipped or blocked since the latest edit. */
  readonly passedOver = new Set<string>();
  /** The latest attempt of each step inside a call or a repair flow, in whichever frame it was made. */
  readonly #lastInFrames = new Map<string, Attempt>();
  sessionLineage: string[] = [];
  /** The policy of the latest segment. */
  supervision: SupervisePolicy | null = null;
  /** Why the run was suspended, until it is resumed. */
  suspension: string | null | undefined;
  /** Requests that came while the run could not yet follow them. */
  readonly deferred: { cancel?: { reason?: string }; stop?: boolean } = {};
  /** The question asked last, until it is answered or its step moves on. */
  pending: Question | undefined;
  /** What the latest edit decided: what may repeat, and which sites need a new approval. */
  edit = { consented: new Set<string>(), unapproved: new Set<string>() };
  /** What `stepEntered` replaced, for when the step turns out to be skipped or blocked. */
  #replaced: Span | undefined;
  /** The spans that have just ended as aborted. */
  #unwound: Span[] = [];

  constructor(history: Iterable<FlowEvent> = []) {
    for (const event of history) this.apply(event);
  }

  get isUnwinding(): boolean {
    return this.#unwound.length > 0;
  }

  /** The attempt that sending this step now would follow, when a handler has come back to it or to its flow. */
  attemptBefore({ instance, pastRound }: Span): Attempt | undefined {
    if (pastRound) return pastRound.attempts.at(-1);
    return this.#lastInFrames.get(acrossHandlers(instance));
  }

  apply(event: FlowEvent): void {
    const { payload } = event;
    switch (payload.type) {
      case "runStarted":
        this.params = payload.paramsSnapshot;
        this.rootHash = payload.irHash;
        this.versions.add(payload.irHash);
        this.lockfileDigest = payload.lockfileDigest;
        this.supervision = payload.supervisePolicy;
        break;
      case "stepEntered":
        this.#enter(event, payload);
        break;
      case "verdictRecorded":
        this.#judge(event, payload);
        break;
      case "humanResponded":
        if (!this.pending || leavesGateOpen(payload)) break;
        this.pending.answer = {
          response: payload.response as JsonObject,
          actor: payload.actor,
          rootHash: this.rootHash,
        };
        this.pending = undefined;
        break;
      case "runResumed":
        this.#resume(event, payload);
        break;
      case "runFinished":
        this.finished = payload;
        this.supervision = null;
        // What an abort ended can still be judged again or gone on with, unlike what an edit ended.
        for (const span of this.#unwound) span.standing = "valid";
        break;
      case "runSuspended":
        this.#suspend(payload);
        break;
      case "assertionEvaluated":
        break;
      default:
        this.#advance(this.#innermost(event), event);
    }
  }

  #innermost(event: FlowEvent): Span {
    const span = this.open.at(-1);
    assert(span !== undefined, `event ${event.seq} of run ${event.runId} is outside any step`);
    return span;
  }

  #advance(span: Span, { runPath: path, seq, atMs, payload }: FlowEvent): void {
    switch (payload.type) {
      case "preflightProbed":
        span.probe = { seq, atMs, outcomes: payload.outcomes };
        if (span.driftTrigger) span.driftTrigger.results++;
        break;
      case "actionIntent": {
        const attempt = { path, seq, atMs, intent: payload };
        Object.assign(roundOf(span), { observations: [] }).attempts.push(attempt);
        span.history.attempts.push({ attempt, span });
        if (this.frames.length > 0) this.#lastInFrames.set(acrossHandlers(span.instance), attempt);
        span.probe = undefined;
        break;
      }
      case "actionSettled":
        Object.assign(span.round?.attempts.at(-1) ?? {}, { outcome: payload.outcome, settledAtMs: atMs });
        break;
      case "observationRecorded":
        if (!isPreflight(path)) roundOf(span).observations.push(payload.observation);
        break;
      case "handlerTriggered": {
        const { hook, trigger } = payload;
        span.history.triggers[hook] = trigger;
        const fired: Trigger = { path: [...path, { kind: "hook", hook, trigger }], fired: payload, results: 0 };
        span[hook === "onResumeDrift" ? "driftTrigger" : "trigger"] = fired;
        break;
      }
      case "humanRequested":
        this.pending = { path, request: payload };
        attachQuestion(span, this.pending);
        break;
      case "callFramePushed":
        this.#push(span, path, payload);
        break;
      case "callFramePopped":
        Object.assign(this.frames.pop()?.frame ?? {}, { popped: { outputs: payload.outputs } });
        break;
      case "stepExited":
        this.#exit(span, payload);
    }
  }

  #enter({ runPath: path, seq }: FlowEvent, entered: FlowPayload<"stepEntered">): void {
    const instance = instanceOf(path);
    const previous = this.latest.get(instance);
    // A record that still stands is entered again only to go on, or to be restated with another judgment.
    const goesOn = previous !== undefined && previous.standing !== "retired";
    const parent = goesOn ? previous.parent : this.open.at(-1);
    if (parent && path[parent.path.length]?.kind !== "hook") parent.begun = true;
    this.#unwound = [];
    const span: Span = {
      path,
      instance,
      parent,
      entered,
      begun: goesOn && previous.begun,
      pastRound: goesOn ? latestRound(previous) : undefined,
      order: goesOn ? previous.order : seq,
      enteredUnder: this.rootHash,
      judgedUnder: this.rootHash,
      history: previous?.history ?? { attempts: [], frames: 0, triggers: {} },
      standing: "valid",
    };
    this.#replaced = previous;
    this.latest.set(instance, span);
    this.open.push(span);
  }

  #exit(span: Span, { state, output }: FlowPayload<"stepExited">): void {
    this.open.pop();
    if (this.pending && isWithin(instanceOf(this.pending.path), span.instance)) this.pending = undefined;
    span.exit = { state, output };
    if (!span.judged) span.judgedUnder = this.rootHash;
    if (state === "skipped" || state === "blocked") {
      this.passedOver.add(span.instance);
      if (this.#replaced) this.latest.set(span.instance, this.#replaced);
      else this.latest.delete(span.instance);
      return;
    }
    if (state === "aborted") {
      span.standing = "retired";
      this.#unwound.push(span);
    }
    const isTroubled = span.judged !== undefined && span.judged.verdict.status !== "pass";
    this.frames.at(-1)?.frame.troubled[isTroubled ? "add" : "delete"](span.instance);
  }

  #judge({ runPath, seq, atMs }: FlowEvent, { verdict }: FlowPayload<"verdictRecorded">): void {
    const span = this.latest.get(instanceOf(runPath));
    assert(span !== undefined, `event ${seq} judges a step that was never entered`);
    const { trigger, round } = span;
    const isRuling = !round && trigger?.results === 0 && !span.exit;
    span.judged = { verdict, seq, atMs, ruling: isRuling ? trigger.question : undefined };
    span.judgedUnder = this.rootHash;
    span.pastRound = round ?? span.pastRound;
    span.round = undefined;
    span.probe = undefined;
    for (const active of [trigger, span.driftTrigger]) if (active) active.results++;
    if (!span.exit) this.pending = undefined;
  }

  #push(host: Span, path: RunPath, { frame: { irHash, callStepId }, rebase }: FlowPayload<"callFramePushed">): void {
    if (rebase) {
      const instance = instanceOf(path);
      Object.assign(this.frames.find((open) => open.host.instance === instance)?.frame ?? {}, { irHash });
      return;
    }
    const frame: Frame = { path, irHash, troubled: new Set() };
    this.frames.push({ frame, host });
    if (callStepId !== undefined) host.history.frames++;
    Object.assign((callStepId === undefined ? triggerAt(host, path) : roundOf(host)) ?? {}, { frame });
  }

  #resume({ runPath: [root], seq }: FlowEvent, payload: FlowPayload<"runResumed">): void {
    const rootHash = root?.kind === "flow" ? root.irHash : this.rootHash;
    const report = payload.alignmentReport;
    const isEdit = rootHash !== this.rootHash || report.entries.some((entry) => entry.class !== "reusable");
    if (isEdit) this.#adoptEdit(report);
    this.rootHash = rootHash;
    this.versions.add(rootHash);
    this.lockfileDigest = payload.lockfileDigest ?? this.lockfileDigest;
    this.supervision = payload.supervisePolicy;
    this.finished = undefined;
    this.suspension = undefined;
    this.segmentSeq = seq;
    this.#unwound = [];
    if (payload.eventCursor) this.sessionLineage.push(payload.eventCursor.sessionId);
  }

  #suspend({ reason, providerStateSummary }: FlowPayload<"runSuspended">): void {
    if (reason?.startsWith(REASONS.cancelDeferredPrefix)) {
      this.deferred.cancel = { reason: reason.slice(REASONS.cancelDeferredPrefix.length) || undefined };
    } else if (reason === REASONS.stopDeferred) this.deferred.stop = true;
    else {
      this.deferred.stop = false;
      this.suspension = reason;
      this.deviceId = providerStateSummary?.deviceId ?? this.deviceId;
      if (providerStateSummary) this.sessionLineage = [...providerStateSummary.sessionLineage];
    }
  }

  /** The report is the edit's lasting decision, so a crash later on changes nothing about what is kept. */
  #adoptEdit({ entries, resumePoint, requiresConfirmation }: AlignmentReport): void {
    const from = resumePoint && instanceOf(resumePoint);
    const kept = new Set<string>();
    for (const entry of entries) {
      const instance = instanceOf(entry.runPath);
      if (instance === from || entry.class === "orphaned") break;
      kept.add(instance);
    }
    for (const [instance, span] of this.latest) {
      if (!span.exit || span.standing === "retired") continue;
      if (!kept.has(instance)) span.standing = "retired";
      else if (span.exit.state === "aborted" || (from !== undefined && isWithin(from, instance)))
        span.standing = "reopened";
      else span.standing = "valid";
    }
    const unapproved = entries.filter(({ reason }) => reason?.endsWith(NEEDS_APPROVAL));
    this.edit = {
      consented: new Set(requiresConfirmation.map(({ runPath }) => instanceOf(runPath))),
      unapproved: new Set(unapproved.map(({ runPath }) => siteOf(instanceOf(runPath)))),
    };
    this.passedOver.clear();
    this.#lastInFrames.clear();
  }
}

function acrossHandlers(instance: string): string {
  return acrossFrames(instance).replace(/(?<=\/hook:\w+):\d+/g, "");
}

function roundOf(span: Span): Round {
  span.round ??= { attempts: [], observations: [] };
  return span.round;
}

function isPreflight(path: RunPath): boolean {
  const last = path.at(-1);
  return last?.kind === "phase" && last.phase === "preflight";
}

/** For a path that goes on from a span through a hook frame. */
function triggerAt(span: Span, path: RunPath): Trigger | undefined {
  const frame = path[span.path.length];
  if (frame?.kind !== "hook") return undefined;
  return frame.hook === "onResumeDrift" ? span.driftTrigger : span.trigger;
}

function attachQuestion(span: Span, question: Question): void {
  if (isAdjudication(question.path)) Object.assign(span.round?.attempts.at(-1) ?? {}, { adjudication: question });
  else if (question.request.purpose === "supervision") roundOf(span).gate = question;
  else Object.assign(triggerAt(span, question.path) ?? roundOf(span), { question });
}
