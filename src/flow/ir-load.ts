import type { z } from "zod";
import { describeError, KeelsonError } from "../log/errors.ts";
import { parseExact, toPlainJson } from "../log/json/exact.ts";
import { asInteger, isExactNumber } from "../log/json/number.ts";
import { isJsonObject, type Json } from "../log/json/value.ts";
import { bestBranch } from "./compile/shape.ts";
import { type FlowBundle, type FlowIR, type FlowRef, MAX_CALL_FRAMES } from "./ir.ts";
import { effectHash, irHash, judgeHash } from "./ir-hash.ts";
import { FLOW_BUNDLE, FLOW_IR } from "./ir-schema.ts";
import { allHandlers, hashedSteps, walkSteps } from "./ir-walk.ts";

type Refuse = (fault: string) => never;

/** The text of an IR file: the flow itself or, when it has callees, a bundle. */
export function formatBundle({ root, subflows }: FlowBundle): string {
  return `${JSON.stringify(subflows.length === 0 ? root : { pointlockBundle: 1, root, subflows }, null, 2)}\n`;
}

/** Reads an IR file and computes every hash again. Throws `invalid_ir`. */
export function loadBundle(text: string, file = "The IR"): FlowBundle {
  const refuse: Refuse = (fault) => {
    throw new KeelsonError("invalid_ir", {
      message: `${file} cannot be loaded: ${fault}`,
      hint: "Do not edit an IR file. Change the flow and run `keelson compile` again.",
    });
  };
  const shapeOf = (value: Json): z.ZodType =>
    isJsonObject(value) && "pointlockBundle" in value ? FLOW_BUNDLE : FLOW_IR;
  const { exact, plain } = parseHashedJson<FlowIR | FlowBundle>(text, shapeOf, refuse);
  const { root, subflows } = toBundle(exact);
  for (const flow of [root, ...subflows]) checkHashes(flow, refuse);
  if (holdsUnsafeInteger(exact)) refuse("a step holds an integer beyond 2^53, which would be sent rounded.");
  checkCalls(toBundle(plain), refuse);
  return toBundle(plain);
}

/** JSON of a known shape, twice: with numbers as written, which hashes need, and as plain values. */
export function parseHashedJson<Value>(
  text: string,
  shapeOf: (value: Json) => z.ZodType,
  refuse: Refuse,
): { exact: Value; plain: Value } {
  let parsed: { exact: unknown; plain: Json; issue?: z.core.$ZodIssue };
  try {
    const exact = parseExact(text);
    const plain = toPlainJson(exact);
    parsed = { exact, plain, issue: shapeOf(plain).safeParse(plain).error?.issues.flatMap(bestBranch)[0] };
  } catch (error) {
    return refuse(
      error instanceof RangeError ? "it is nested too deeply." : `it is not JSON. ${describeError(error)}.`,
    );
  }
  if (parsed.issue) refuse(`${parsed.issue.message} (at /${parsed.issue.path.join("/")}).`);
  return parsed as { exact: Value; plain: Value };
}

function toBundle(artifact: FlowIR | FlowBundle): FlowBundle {
  return "root" in artifact ? { root: artifact.root, subflows: artifact.subflows } : { root: artifact, subflows: [] };
}

function checkHashes(flow: FlowIR, refuse: Refuse): void {
  for (const step of hashedSteps(flow)) {
    if (step.effectHash === effectHash(step) && step.judgeHash === judgeHash(step)) continue;
    refuse(`the step ${step.stepId} of ${flow.flowId} does not match its hashes.`);
  }
  if (flow.irHash !== irHash(flow)) refuse(`the flow ${flow.flowId} does not match its hash.`);
  const ids = [...walkSteps(flow.body)].map(({ stepId }) => stepId);
  if (new Set(ids).size < ids.length) refuse(`two steps of ${flow.flowId} have the same id.`);
}

/** A schema may name such a bound, but a literal would reach the target as another number. */
function holdsUnsafeInteger(value: unknown, isLiteral = false): boolean {
  if (isExactNumber(value)) return isLiteral && asInteger(value) !== undefined;
  if (typeof value !== "object" || value === null) return false;
  return Object.entries(value).some(([key, item]) => holdsUnsafeInteger(item, isLiteral || key === "lit"));
}

function checkCalls({ root, subflows }: FlowBundle, refuse: Refuse): void {
  const byHash = new Map(subflows.map((flow) => [flow.irHash, flow]));
  let level = new Set([root]);
  for (let frames = 1; level.size > 0; frames++) {
    if (frames > MAX_CALL_FRAMES) refuse(`its calls nest more than ${MAX_CALL_FRAMES} flows deep.`);
    const refs = [...level].flatMap(calleeRefs);
    level = new Set(
      refs.map((ref) => byHash.get(ref.irHash) ?? refuse(`it lacks the pinned version of ${ref.flowId}.`)),
    );
  }
}

function calleeRefs(flow: FlowIR): FlowRef[] {
  const callers = [...walkSteps(flow.body), ...allHandlers(flow).map(({ action }) => action)];
  return callers.flatMap((caller) => ("flowRef" in caller ? [caller.flowRef] : []));
}
