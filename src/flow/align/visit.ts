// Walks an edited flow in order and compares each step instance with its latest record.
import type { AlignmentClass, RunPath, Verdict } from "../../log/flow/events.ts";
import { instanceOf } from "../../log/flow/run-path.ts";
import type { JsonObject } from "../../log/json/value.ts";
import type { CallStep, FlowBundle, Step } from "../ir.ts";
import { calleeOf } from "../ir-walk.ts";
import { bodiesOf } from "../run/inputs.ts";
import type { Archive } from "../run/judge.ts";
import { FlowScope, type Place, paramFaults, withDefaults } from "../run/scope.ts";
import { framePath, halts, isWithin, latestRound, namesStep, type Span, stepFrame } from "../run/span.ts";
import { hasSameCallee, hasSameEffect, type Records, type Rejudged, rejudgeStep } from "./records.ts";

export interface Visit {
  path: RunPath;
  instance: string;
  step: Step;
  span: Span | undefined;
  class: AlignmentClass;
  reason?: string;
  /** Adopted, or carried on from where it is. A step that is not kept runs afresh. */
  isKept: boolean;
  /** Whether the steps inside it have visits of their own. */
  isDescended: boolean;
  isReordered: boolean;
  rejudged?: Rejudged;
}

export interface Comparison {
  records: Records;
  flow: FlowBundle;
  archive: Archive;
  forced: readonly string[];
}

export class Visitor {
  readonly visits: Visit[] = [];
  /** The first step that has work to do. */
  resumePoint: Visit | undefined;
  /** A kept fail, which ends the run again. */
  haltedAt: Visit | undefined;
  readonly #comparison: Comparison;
  #order = 0;
  #isReordered = false;

  constructor(comparison: Comparison) {
    this.#comparison = comparison;
  }

  async body(place: Place, steps: Step[]): Promise<void> {
    for (const step of steps) {
      if (this.haltedAt) return;
      await this.#step({ scope: place.scope, path: [...place.path, stepFrame(step)] }, step);
    }
  }

  async #step(place: Place, step: Step): Promise<void> {
    const { records } = this.#comparison;
    const instance = instanceOf(place.path);
    const span = records.progress.latest.get(instance);
    if (span && span.standing !== "retired") {
      this.#isReordered ||= span.order < this.#order;
      this.#order = span.order;
    }
    const visit: Visit = {
      path: place.path,
      instance,
      step,
      span,
      class: "new",
      isKept: false,
      isDescended: false,
      isReordered: this.#isReordered && span !== undefined,
    };
    this.visits.push(visit);
    if (span) await this.#compare(visit, span, place.scope);
    if (!visit.isKept || (!span?.exit && !visit.isDescended)) this.resumePoint ??= visit;
    if (span && visit.isDescended) await this.#descend(place, step, span);
    if (!span || this.resumePoint) return;
    place.scope.bind(step, span, verdictOf(visit) ?? null);
    if (visit.rejudged)
      place.scope.steps.set(step.stepId, { output: visit.rejudged.output, verdict: verdictOf(visit)?.status });
    else if (span.exit && halts(span)) this.haltedAt ??= visit;
  }

  async #compare(visit: Visit, span: Span, scope: FlowScope): Promise<void> {
    const { step } = visit;
    const isContainer = (step.kind === "if" || step.kind === "foreach") && leadsInside(span);
    const change = this.#changeOf(visit, span);
    if (change !== undefined) return void Object.assign(visit, { class: "effectDirty", reason: change });
    const judging = this.#comparison.records.judgingOf(step, span);
    visit.class = judging === "same" ? "reusable" : "judgeDirty";
    if (judging === "preflight") visit.reason = "preflightChanged";
    visit.isKept = this.resumePoint === undefined;
    visit.isDescended = isContainer || (visit.isKept && step.kind === "call" && !span.exit && !!span.round?.frame);
    if (step.kind === "call" && !hasSameCallee(step, span)) {
      Object.assign(visit, { class: "effectDirty", reason: "the flow that it calls has changed" });
    }
    if (!visit.isKept) visit.reason ??= "it comes after a step that has to run";
    else if (judging === "assertions" && span.exit) await this.#rejudge(visit, span, scope);
    if (span.exit?.state !== "aborted" || isContainer) return;
    if (visit.rejudged && (visit.rejudged.verdict?.status ?? "pass") === "pass") return;
    Object.assign(visit, { class: "effectDirty", reason: "it was aborted", isKept: false, rejudged: undefined });
  }

  /** Why the record no longer stands for what the step does. */
  #changeOf({ step, instance, isReordered }: Visit, span: Span): string | undefined {
    const { forced, records } = this.#comparison;
    if (!hasSameEffect(step, span)) return "what it does has changed";
    if (span.standing === "retired") return "an earlier edit set it aside";
    if (forced.some((name) => namesStep(name, step.stepId, instance))) return "it was named with --force-reexecute";
    if (isReordered) return "the steps are in another order than they ran in";
    if (step.kind !== "call") return undefined;
    const frame = latestRound(span)?.frame;
    if (!span.exit && !frame?.popped) return this.#faultOfInputs(step, span);
    if (!hasSameCallee(step, span)) return "the flow that it calls has changed";
    const isForcedInside = records.named(forced).some((inner) => isWithin(inner.instance, instance));
    return isForcedInside ? "a step inside it was named with --force-reexecute" : undefined;
  }

  #faultOfInputs(step: CallStep, span: Span): string | undefined {
    const callee = calleeOf(this.#comparison.flow, step.flowRef);
    const faults = paramFaults(callee, withDefaults(callee, (span.entered.resolvedInputs ?? {}) as JsonObject));
    return faults.length > 0 ? `its inputs no longer fit the flow that it calls: ${faults.join("; ")}` : undefined;
  }

  async #rejudge(visit: Visit, span: Span, scope: FlowScope): Promise<void> {
    const judged = await rejudgeStep(visit.step, span, scope, this.#comparison.archive);
    if (typeof judged === "string") {
      visit.reason = judged;
      // Looking again is all that an assert step does, so it can make up for what was not stored.
      if (visit.step.kind === "assert") Object.assign(visit, { class: "effectDirty", isKept: false });
      return;
    }
    const { verdict } = judged;
    visit.rejudged = judged;
    // Handlers hear only of a step that runs, and the run must not get past one that guards against unknown.
    const isGuarded = [visit.step, scope.flow].some(({ handlers }) =>
      handlers?.some(({ hook }) => hook === "onUnknown"),
    );
    visit.isKept = verdict?.status !== "fail" && !(verdict?.status === "unknown" && isGuarded && halts(span));
    const change = `${span.judged?.verdict.status ?? "unverified"} → ${verdict?.status ?? "unverified"}`;
    visit.reason = `judged again from stored evidence: ${change}${verdict && verdict.status !== "pass" ? ` (${verdict.summary})` : ""}`;
  }

  async #descend(place: Place, step: Step, span: Span): Promise<void> {
    const inputs = span.entered.resolvedInputs;
    if (step.kind === "call") {
      const callee = calleeOf(this.#comparison.flow, step.flowRef);
      const scope = new FlowScope(callee, inputs as JsonObject, place.scope.env);
      return this.body({ scope, path: framePath(place.path, span, span.round?.frame) }, callee.body);
    }
    for (const { path, steps } of bodiesOf(step, inputs, place)) await this.body({ scope: place.scope, path }, steps);
  }
}

function verdictOf({ rejudged, span }: Visit): Verdict | undefined {
  return rejudged ? rejudged.verdict : span?.judged?.verdict;
}

/** A container that got a verdict of its own, or was aborted, before any step in it began leads nowhere. */
function leadsInside({ begun, judged, exit, entered }: Span): boolean {
  return begun || (!judged && exit?.state !== "aborted" && entered.resolvedInputs !== null);
}
