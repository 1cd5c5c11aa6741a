// What a run's records say, read with the versions of the flow that wrote them.
import { isDeepStrictEqual } from "node:util";
import type { Verdict } from "../../log/flow/events.ts";
import type { Json } from "../../log/json/value.ts";
import type { CallStep, FlowBundle, Step } from "../ir.ts";
import { effectHash } from "../ir-hash.ts";
import { type Archive, actionOutput, judgeRound, needsObservation } from "../run/judge.ts";
import { errorClassOf, isWrite } from "../run/outcome.ts";
import type { Progress } from "../run/progress.ts";
import type { FlowScope } from "../run/scope.ts";
import { latestRound, namesStep, observationOf, type Span, stepAt } from "../run/span.ts";
import { type Blobs, storedFlow } from "../run/stored.ts";

export class Records {
  readonly progress: Progress;
  readonly #versions: Map<string, FlowBundle>;
  #named: Span[] | undefined;

  constructor(progress: Progress, versions: Map<string, FlowBundle>) {
    this.progress = progress;
    this.#versions = versions;
  }

  static async load(progress: Progress, blobs: Blobs): Promise<Records> {
    const versions = new Map<string, FlowBundle>();
    for (const irHash of progress.versions) versions.set(irHash, await storedFlow(blobs, irHash));
    return new Records(progress, versions);
  }

  version(irHash: string): FlowBundle {
    return this.#versions.get(irHash) as FlowBundle;
  }

  /** The step as it was when the span was entered. */
  stepOf(span: Span): Step | undefined {
    return stepAt(this.version(span.enteredUnder), span.path);
  }

  /** What differs between how the step is judged now and how its record was last judged. */
  judgingOf(step: Step, span: Span): "same" | "preflight" | "assertions" {
    const before = stepAt(this.version(span.judgedUnder), span.path);
    if (before?.judgeHash === step.judgeHash) return "same";
    return isDeepStrictEqual(criteriaOf(before), criteriaOf(step)) ? "preflight" : "assertions";
  }

  /** The records of the steps with these names. It is asked with one list only. */
  named(names: readonly string[]): Span[] {
    this.#named ??= [...this.progress.latest.values()].filter(({ entered, instance }) =>
      names.some((name) => namesStep(name, entered.stepId, instance)),
    );
    return this.#named;
  }
}

/** Through JSON, since a step that was just compiled may hold keys that a stored one leaves out. */
function criteriaOf(step: Step | undefined): Json {
  if (step?.kind !== "action" && step?.kind !== "assert") return null;
  return JSON.parse(JSON.stringify([step.assertions, step.kind === "assert" && step.observe]));
}

/** For a call this leaves aside which version of its callee it pins. */
export function hasSameEffect(step: Step, { entered, path }: Span): boolean {
  const frame = path.at(-1);
  if (step.effectHash === entered.effectHash) return true;
  if (step.kind !== "call" || frame?.kind !== "call") return false;
  return effectHash({ ...step, flowRef: { ...step.flowRef, irHash: frame.calleeIrHash } }) === entered.effectHash;
}

/** A frame may have been moved to another version of its callee since the call was entered. */
export function hasSameCallee(step: CallStep, span: Span): boolean {
  const frame = latestRound(span)?.frame;
  return frame ? frame.irHash === step.flowRef.irHash : step.effectHash === span.entered.effectHash;
}

/** No verdict means that the step has no assertions any more. */
export interface Rejudged {
  verdict: Verdict | undefined;
  output: Json | undefined;
}

/** Judges a finished step from its logged output and stored observation. A text says why it cannot be. */
export async function rejudgeStep(
  step: Step,
  span: Span,
  scope: FlowScope,
  archive: Archive,
): Promise<Rejudged | string> {
  const round = latestRound(span);
  if (step.kind === "assert") {
    const isBlind = step.observe === "fresh" && needsObservation(step.assertions) && !observationOf(round, "after");
    if (isBlind) return "its assertions need an observation, and none was stored";
    return { verdict: (await judgeRound(step, round, scope, archive)).verdict, output: undefined };
  }
  const { outcome, adjudication } = round?.attempts.at(-1) ?? {};
  const ruling = adjudication?.answer?.response;
  const isAdopted = ruling?.decision === "adopt" && ruling.error === undefined;
  const isUnseen = errorClassOf(outcome) === "action_timed_out" && !isWrite(step);
  if (step.kind !== "action" || !(outcome?.outcome === "succeeded" || isAdopted || isUnseen)) {
    return "its action did not succeed, so its assertions have nothing to judge";
  }
  const { value: output, fault } = actionOutput(step, round, scope);
  if (fault !== undefined) return "its output does not fit its schema, so its assertions have nothing to judge";
  if (step.assertions.length === 0) return isUnseen ? "its action timed out" : { verdict: undefined, output };
  return { verdict: (await judgeRound(step, round, scope, archive)).verdict, output };
}
