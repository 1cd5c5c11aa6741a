import type { RunPath } from "../../log/flow/events.ts";
import { isJsonObject, type Json } from "../../log/json/value.ts";
import { evaluate, evaluateAll } from "../expression/evaluate.ts";
import { typeOf } from "../expression/functions.ts";
import type { FlowBundle, Step } from "../ir.ts";
import { calleeOf } from "../ir-walk.ts";
import { catchFault, checkParams, type Evaluated, type FlowScope, invalidValue, type Place } from "./scope.ts";

/** What `stepEntered` records. It is computed once, and read from the log ever after. */
export function freezeInputs(step: Step, scope: FlowScope, bundle: FlowBundle): Evaluated<Json> {
  return catchFault((): Json => {
    switch (step.kind) {
      case "action":
        // Later slots are evaluated now as well, so that a fault in one cannot come up half way along the chain.
        return step.binding.attempts.map(({ args }) => evaluateAll(args, scope))[0] ?? {};
      case "assert":
        return null;
      case "call":
        return checkParams(calleeOf(bundle, step.flowRef), evaluateAll(step.inputs, scope));
      case "human":
        return { presents: step.presents.map((expr) => evaluate(expr, scope)) };
      case "if":
        return { cond: ofType("boolean", "The condition", evaluate(step.cond, scope)) };
      case "foreach":
        return { items: ofType("array", "What foreach goes through", evaluate(step.items, scope)), as: step.as };
      default:
        return evaluateAll(step.bindings, scope);
    }
  });
}

function ofType(type: "boolean" | "array", subject: string, value: Json): Json {
  if (typeOf(value) === type) return value;
  throw invalidValue(`${subject} must be of type ${type}, but is of type ${typeOf(value)}.`);
}

/** The bodies that a container's logged inputs lead through. Taking a round also sets its item in the scope. */
export function* bodiesOf(
  step: Step,
  inputs: Json,
  { scope, path }: Place,
): Generator<{ path: RunPath; steps: Step[] }> {
  if (!isJsonObject(inputs)) return;
  if (step.kind === "if") yield { path, steps: (inputs.cond ? step.then : step.else) ?? [] };
  if (step.kind !== "foreach") return;
  const outer = scope.iter;
  for (const [index, item] of (inputs.items as Json[]).entries()) {
    scope.beginRound(step.body, step.as, item);
    yield { path: [...path, { kind: "iteration", index }], steps: step.body };
  }
  scope.iter = outer;
}

export function untakenBranch(step: Step, inputs: Json): Step[] {
  if (step.kind !== "if" || !isJsonObject(inputs)) return [];
  return (inputs.cond ? step.else : step.then) ?? [];
}
