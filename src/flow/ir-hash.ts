import { sha256Hex } from "../log/json/canonical.ts";
import { type AnyNumber, asInteger, isExactNumber } from "../log/json/number.ts";
import { type JsonStyle, writeJson } from "../log/json/write.ts";
import type { FlowIR, Step } from "./ir.ts";

const EFFECT_FIELDS: Record<Step["kind"], string[]> = {
  action: ["kind", "effect", "idempotent", "binding", "outputs", "outputSchema"],
  assert: ["kind"],
  call: ["kind", "flowRef", "inputs"],
  human: ["kind", "mode", "prompt", "presents", "decisions", "outputSchema"],
  if: ["kind", "cond"],
  foreach: ["kind", "items", "as"],
  let: ["kind", "bindings"],
};

const JUDGE_FIELDS = ["preflight", "observe", "assertions"];

const RFC_8785: JsonStyle = { keys: (object) => Object.keys(object).sort(), number: writeNumber };

/** RFC 8785, except that a whole number read as a float keeps its `.0` and 64-bit integers stay exact. */
export function canonicalFlowJson(value: unknown): string {
  return writeJson(value, RFC_8785);
}

export function taggedHash(tag: string, value: unknown): string {
  return `sha256:${sha256Hex(`${tag}\n${canonicalFlowJson(value)}`)}`;
}

/** Changes when the step would do something else. */
export function effectHash(step: Step): string {
  return taggedHash(`pointlock-ir/1/effectHash/${step.kind}`, pick(step, EFFECT_FIELDS[step.kind]));
}

/** Changes when the step would be judged differently. */
export function judgeHash(step: Step): string {
  return taggedHash(`pointlock-ir/1/judgeHash/${step.kind}`, pick(step, JUDGE_FIELDS));
}

export function irHash(flow: FlowIR): string {
  return taggedHash("pointlock-ir/1/irHash", { ...flow, irHash: undefined, sourceMap: undefined });
}

function pick(step: Step, fields: string[]): object {
  return Object.fromEntries(fields.map((field) => [field, step[field as keyof Step]]));
}

function writeNumber(value: AnyNumber): string {
  if (!isExactNumber(value)) return String(value);
  const shortest = String(Number(value));
  return asInteger(value)?.toString() ?? (/^-?\d+$/.test(shortest) ? `${shortest}.0` : shortest);
}
