import { schemaViolations } from "../../kernel/json-schema.ts";
import { isKeelsonError, KeelsonError } from "../../log/errors.ts";
import type { RunPath, Verdict } from "../../log/flow/events.ts";
import type { Json, JsonObject } from "../../log/json/value.ts";
import { nearest } from "../../log/suggest.ts";
import { evaluate, type Scope } from "../expression/evaluate.ts";
import type { FlowIR, Step } from "../ir.ts";
import { providerNames, walkSteps } from "../ir-walk.ts";
import type { LockedFlow } from "../lock.ts";
import type { FlowOptions } from "./flow.ts";
import type { Progress } from "./progress.ts";
import type { Span } from "./span.ts";
import { FlowVerdict, plainVerdict } from "./verdict.ts";

/** Where a walk stands: in one entry of one flow, below `path`. */
export interface Place {
  scope: FlowScope;
  path: RunPath;
}

/** What one entry of a flow has produced so far. */
export class FlowScope implements Scope {
  readonly flow: FlowIR;
  readonly params: JsonObject;
  readonly env: JsonObject;
  vars: JsonObject = {};
  iter: JsonObject = {};
  readonly steps = new Map<string, { output?: Json; verdict?: string }>();
  readonly spans = new Map<string, Span>();
  readonly verdict = new FlowVerdict();

  /** Defaults are applied again because an edit may have added a param since the inputs were frozen. */
  constructor(flow: FlowIR, params: JsonObject, env: JsonObject) {
    this.flow = flow;
    this.params = withDefaults(flow, params);
    this.env = env;
  }

  /** Takes in a step that has ended. */
  bind(step: Step, span: Span, verdict: Verdict | null = span.judged?.verdict ?? null): void {
    this.steps.set(step.stepId, { output: span.exit?.output, verdict: verdict?.status });
    this.spans.set(step.stepId, span);
    if (verdict) this.verdict.add(step.stepId, verdict);
    if (step.kind === "let") this.vars = { ...this.vars, ...(span.entered.resolvedInputs as JsonObject | null) };
  }

  /** Starts a round of a `foreach`, in which nothing of the round before may show. */
  beginRound(body: Step[], name: string, item: Json): void {
    this.iter = { ...this.iter, [name]: item };
    for (const step of walkSteps(body)) {
      this.steps.delete(step.stepId);
      this.spans.delete(step.stepId);
      if (step.kind === "let") for (const variable of Object.keys(step.bindings)) delete this.vars[variable];
    }
  }

  /** The flow's verdict and, unless a fail halted it, its declared outputs. */
  ending(isHalted: boolean): { verdict: Verdict | null; outputs: JsonObject | undefined } {
    const { value: outputs, fault } = isHalted ? { value: undefined } : this.#outputs();
    const verdict = this.verdict.result(this.flow);
    // An output that is missing because its step ended unknown is no evidence of a failure.
    const isAtFault = fault !== undefined && (verdict?.status ?? "pass") === "pass";
    return { verdict: isAtFault ? plainVerdict("fail", fault) : verdict, outputs };
  }

  #outputs(): Evaluated<JsonObject> {
    return catchFault(() => {
      const entries = this.flow.outputs.map(({ name, schema, from }) => {
        const value = evaluate(from, this);
        const faults = schemaViolations(schema, value);
        if (faults.length > 0) throw invalidValue(`The output ${name} does not fit its schema: ${faults.join("; ")}.`);
        return [name, value];
      });
      return Object.fromEntries(entries);
    });
  }
}

/** What `env` holds. A run stays on the device that its log names. */
export function environmentOf(
  runId: string,
  progress: Progress,
  flow: LockedFlow,
  { providers, deviceId = "default" }: FlowOptions,
): { runId: string; deviceId: string; platform: string } {
  const [name] = providerNames(flow);
  const locked = flow.lockfiles.find(({ provider }) => provider.name === name)?.device;
  const { platform = "" } = locked ?? providers.findLast(({ manifest }) => manifest.name === name)?.manifest ?? {};
  return { runId, deviceId: progress.deviceId ?? deviceId, platform };
}

export type Evaluated<T> = { value: T; fault?: undefined } | { value?: undefined; fault: string };

/** Turns what the flow's author got wrong into a value, since that fails a step and not the engine. */
export function catchFault<T>(compute: () => T): Evaluated<T> {
  try {
    return { value: compute() };
  } catch (error) {
    if (isKeelsonError(error)) return { fault: error.message };
    throw error;
  }
}

export function invalidValue(message: string, hint?: string): KeelsonError {
  return new KeelsonError("invalid_input", { message, hint });
}

export function withDefaults(flow: FlowIR, given: JsonObject): JsonObject {
  const missing = flow.params.filter((param) => param.default !== undefined && !Object.hasOwn(given, param.name));
  return { ...given, ...Object.fromEntries(missing.map((param) => [param.name, param.default])) } as JsonObject;
}

/** The params with their defaults. Throws `invalid_input`, naming every fault. */
export function checkParams(flow: FlowIR, given: JsonObject): JsonObject {
  const params = withDefaults(flow, given);
  const names = flow.params.map(({ name }) => name);
  const unknown = Object.keys(params)
    .filter((name) => !names.includes(name))
    .map((name) => {
      const meant = nearest(name, names);
      return `there is no param ${name}${meant === undefined ? "" : ` (did you mean ${meant}?)`}`;
    });
  const faults = [...unknown, ...paramFaults(flow, params)];
  if (faults.length === 0) return params;
  const hint = names.length === 0 ? "It takes no params." : `Its params are ${names.join(", ")}.`;
  throw invalidValue(`The flow ${flow.flowId} cannot take these params: ${faults.join("; ")}.`, hint);
}

export function paramFaults(flow: FlowIR, params: JsonObject): string[] {
  return flow.params.flatMap(({ name, schema, required }) => {
    if (!Object.hasOwn(params, name)) return required ? [`${name} is required`] : [];
    return schemaViolations(schema, params[name]).map((fault) => `${name}: ${fault}`);
  });
}
