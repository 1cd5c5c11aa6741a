// Judging needs no provider, so the same code serves a live step and an edited assertion.
import { schemaViolations } from "../../kernel/json-schema.ts";
import type { AssertionOutcomeRecord, AssetRef, ObservationRecord } from "../../log/flow/events.ts";
import type { Json } from "../../log/json/value.ts";
import { evaluate, evaluateAll, type Scope } from "../expression/evaluate.ts";
import { printExpr } from "../expression/parse.ts";
import type { ActionStep, Assertion, AssertStep, Expr } from "../ir.ts";
import { type Material, type Verification, verify } from "../verify/chain.ts";
import { catchFault, type Evaluated, type FlowScope, invalidValue } from "./scope.ts";
import { latestRound, observationOf, type Round } from "./span.ts";
import { type Judgment, stepVerdict } from "./verdict.ts";

/** Where stored evidence and the vision model come from. */
export type Archive = Omit<Material, "observation">;

const SHOWN_CHARACTERS = 120;

export function needsObservation(assertions: Assertion[]): boolean {
  return assertions.some(({ predicate }) => predicate.type !== "expr");
}

export async function checkAll(assertions: Assertion[], scope: Scope, material: Material): Promise<Verification[]> {
  const results: Verification[] = [];
  for (const assertion of assertions) {
    const { assertId, predicate } = assertion;
    if (predicate.type !== "expr") results.push(await verify(assertion, material));
    else results.push({ outcome: { assertId, ...checkExpression(predicate.expr, scope) }, degraded: false });
  }
  return results;
}

function checkExpression(expr: Expr, scope: Scope): Omit<AssertionOutcomeRecord, "assertId"> {
  const { value, fault } = catchFault(() => evaluate(expr, scope));
  if (fault !== undefined) return { result: "unknown", reason: fault };
  if (value === true) return { result: "pass", reason: `${printExpr(expr)} is true` };
  if (value !== false) return { result: "unknown", reason: `${printExpr(expr)} is ${show(value)}, not true or false` };
  const seen = [...new Set(referencesOf(expr))].map(
    (ref) => `${ref} = ${show(catchFault(() => evaluate({ ref }, scope)).value)}`,
  );
  return { result: "fail", reason: `${printExpr(expr)} is false${seen.length > 0 ? `, with ${seen.join(", ")}` : ""}` };
}

export function referencesOf(expr: Expr): string[] {
  if ("fn" in expr) return expr.args.flatMap(referencesOf);
  return "ref" in expr ? [expr.ref] : [];
}

function show(value: Json | undefined): string {
  const text = JSON.stringify(value) ?? "missing";
  return text.length > SHOWN_CHARACTERS ? `${text.slice(0, SHOWN_CHARACTERS)}…` : text;
}

/** Judges a step's assertions from what its round left in the log. */
export async function judgeRound(
  step: ActionStep | AssertStep,
  round: Round | undefined,
  scope: FlowScope,
  archive: Archive,
): Promise<Judgment> {
  if (step.kind === "action") scope.steps.set(step.stepId, { output: actionOutput(step, round, scope).value });
  const observation = observationFor(step, round, scope);
  const results = await checkAll(step.assertions, scope, { ...archive, observation });
  const outcomes = results.map(({ outcome }) => outcome);
  const degraded = results.some((result) => result.degraded) || (step.kind === "action" && actedDegraded(step, round));
  const evidence = [...settlementEvidence(round), ...assetsOf(observation)];
  return { verdict: stepVerdict(scope.flow, outcomes, degraded, evidence), outcomes, cited: settlementEvidence(round) };
}

function observationFor(
  step: ActionStep | AssertStep,
  round: Round | undefined,
  scope: FlowScope,
): ObservationRecord | undefined {
  if (step.kind === "action" || step.observe === "fresh") return observationOf(round, "after");
  const source = scope.spans.get(step.observe.fromStep);
  return observationOf(source && latestRound(source), step.observe.which);
}

function actedDegraded(step: ActionStep, round: Round | undefined): boolean {
  const { intent, outcome } = round?.attempts.at(-1) ?? {};
  const mode = outcome?.outcome === "succeeded" ? outcome.result.execution?.mode : undefined;
  const slot = step.binding.attempts[(intent?.chainIndex ?? 1) - 1];
  return mode !== undefined && !slot?.acceptExecutionModes.includes(mode);
}

export function settlementEvidence(round: Round | undefined): AssetRef[] {
  const outcome = round?.attempts.at(-1)?.outcome;
  return outcome?.outcome === "succeeded" ? outcome.result.evidence : [];
}

export function assetsOf(observation: ObservationRecord | undefined): AssetRef[] {
  return [observation?.screenshot, observation?.uiSnapshot].flatMap((ref) => ref?.asset ?? []);
}

/** The projected and checked output; its value is undefined when the action gave none. */
export function actionOutput(
  step: ActionStep,
  round: Round | undefined,
  scope: FlowScope,
): Evaluated<Json | undefined> {
  const { outcome, adjudication } = round?.attempts.at(-1) ?? {};
  const raw =
    outcome?.outcome === "succeeded" ? outcome.result.output : (adjudication?.answer?.response.output ?? undefined);
  // Null from a person, or from a probe that declares no output, must not fail a write that was found to be done.
  if (raw === undefined || (raw === null && step.reconcile && !step.reconcile.output)) return { value: raw };
  return catchFault(() => {
    scope.steps.set(step.stepId, { output: raw });
    const output = step.outputs ? evaluateAll(step.outputs, scope) : raw;
    const faults = schemaViolations(step.outputSchema ?? true, output);
    if (faults.length > 0) throw invalidValue(`The output does not fit its schema: ${faults.join("; ")}.`);
    return output;
  });
}
