import { assert } from "../log/errors.ts";
import type { FlowBundle, FlowIR, FlowRef, HandlerBinding, HumanStep, ProviderRef, Step } from "./ir.ts";

/** The steps directly inside an `if` or a `foreach`. */
export function childSteps(step: Step): Step[] {
  if (step.kind === "if") return [...step.then, ...(step.else ?? [])];
  return step.kind === "foreach" ? step.body : [];
}

/** Every step of a body in source order, containers before their children. */
export function* walkSteps(body: readonly Step[]): Generator<Step> {
  for (const step of body) {
    yield step;
    yield* walkSteps(childSteps(step));
  }
}

/** The flow's own handlers, then those of its steps. */
export function allHandlers(flow: FlowIR): HandlerBinding[] {
  return [flow, ...walkSteps(flow.body)].flatMap((host) => host.handlers ?? []);
}

/** Every step that carries hashes: those of the body, then the questions that handlers ask. */
export function hashedSteps(flow: FlowIR): Step[] {
  const questions = allHandlers(flow).flatMap(({ action }): HumanStep[] =>
    action.kind === "escalate" ? [action.human] : [],
  );
  return [...walkSteps(flow.body), ...questions];
}

export function providersOf(flow: FlowIR): ProviderRef[] {
  return [flow.provider].flat();
}

/** The providers that a run needs: the root's, then any that only callees name. */
export function providerNames({ root, subflows }: FlowBundle): string[] {
  return [...new Set([root, ...subflows].flatMap(providersOf).map(({ name }) => name))];
}

export function calleeOf(bundle: FlowBundle, ref: FlowRef): FlowIR {
  const callee = bundle.subflows.find(({ irHash }) => irHash === ref.irHash);
  assert(callee !== undefined, `the bundle lacks ${ref.flowId}`);
  return callee;
}

/** Each step with its JSON Pointer. */
export function* stepPointers(body: readonly Step[], parent = "/body"): Generator<[string, Step]> {
  for (const [index, step] of body.entries()) {
    const pointer = `${parent}/${index}`;
    yield [pointer, step];
    if (step.kind === "foreach") yield* stepPointers(step.body, `${pointer}/body`);
    if (step.kind !== "if") continue;
    yield* stepPointers(step.then, `${pointer}/then`);
    yield* stepPointers(step.else ?? [], `${pointer}/else`);
  }
}
