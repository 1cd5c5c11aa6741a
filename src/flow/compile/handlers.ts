import type { HandlerHook } from "../../log/flow/events.ts";
import { isJsonObject } from "../../log/json/value.ts";
import {
  ERROR_CLASSES,
  type HandlerAction,
  type HandlerBinding,
  type HumanStep,
  type RetryPolicy,
  type StepBase,
} from "../ir.ts";
import { type Place, within } from "./diagnostics.ts";
import { defined, inOrder, type Unit } from "./unit.ts";
import type { HandlerSource, HooksSource, QuestionSource, RetrySource } from "./vocabulary.ts";

const HOOK_KEYS = [
  ["on_fail", "onFail"],
  ["on_unknown", "onUnknown"],
  ["on_error", "onError"],
  ["on_resume_drift", "onResumeDrift"],
] as const;
const DISPOSITIONS = ["retry", "continue", "abort", "escalate", "repair"] as const;
const STATUSES = ["pass", "fail", "unknown"];

/** What a step has until it is sealed. */
export const UNSEALED = { effectHash: "", judgeHash: "" };

/** `host` is the step's id, or "flow". */
export function lowerHandlers(
  unit: Unit,
  hooks: HooksSource,
  host: string,
  place: Place,
): HandlerBinding[] | undefined {
  const bindings = HOOK_KEYS.flatMap(([key, hook]) => {
    const sources = hooks[key];
    if (!Array.isArray(sources)) return sources ? [lowerHandler(unit, sources, hook, host, within(place, key))] : [];
    return sources.map((source, index) => lowerHandler(unit, source, hook, host, within(place, key, index)));
  });
  return bindings.length > 0 ? bindings : undefined;
}

export function lowerRetry({ max_attempts, backoff_ms, retry_on }: RetrySource): RetryPolicy {
  return { maxAttempts: max_attempts, backoffMs: backoff_ms, retryOn: inOrder(retry_on, ERROR_CLASSES) };
}

/** The timeout may be written in the question or beside it. */
export function lowerQuestion(
  unit: Unit,
  source: QuestionSource,
  outerTimeoutMs: number | undefined,
  place: Place,
): Omit<HumanStep, keyof StepBase> & { timeoutMs: number } {
  const { mode, prompt, presents = [], decisions, expect_schema: outputSchema, timeout_ms: timeoutMs } = source;
  if ((timeoutMs === undefined) === (outerTimeoutMs === undefined)) {
    const hint = "Give it once: it says how long to wait for an answer. Without one in time, the verdict is unknown.";
    const message = `"timeout_ms" is ${timeoutMs === undefined ? "missing" : "given twice"}.`;
    unit.diagnostics.add("shape", within(place, "timeout_ms"), message, { hint });
  }
  unit.refuseExpressions(prompt, within(place, "prompt"), "List the values to show under presents.");
  checkAnswers(unit, source, place);
  return defined({
    kind: "human",
    mode,
    prompt,
    presents: presents.map((value, index) => unit.expr(value, within(place, "presents", index))),
    decisions,
    outputSchema: unit.schema(outputSchema, within(place, "expect_schema")),
    timeoutMs: timeoutMs ?? outerTimeoutMs ?? 0,
    onTimeout: "unknown",
  });
}

function checkAnswers(unit: Unit, { mode, decisions, expect_schema: schema }: QuestionSource, place: Place): void {
  const refuse = (key: string, message: string): void => unit.diagnostics.add("shape", within(place, key), message);
  if (decisions && new Set(decisions).size < decisions.length) refuse("decisions", "A decision is listed twice.");
  if (mode === "confirm" && decisions?.length !== 2) {
    refuse("decisions", "confirm needs two decisions, as in [approve, reject]: the first passes and the second fails.");
  }
  if (mode === "judge" && decisions?.some((decision) => !STATUSES.includes(decision))) {
    refuse("decisions", "The decisions of judge can only be pass, fail and unknown.");
  }
  if (mode === "provideInput" && decisions) refuse("decisions", "provideInput takes no decisions.");
  if ((mode === "provideInput") !== (schema !== undefined)) {
    refuse(
      "expect_schema",
      schema === undefined ? "provideInput needs expect_schema." : "Only provideInput takes expect_schema.",
    );
  }
  if (asksForSecret(schema)) {
    const hint = "Use ${{ secrets.NAME }} in the action, or have the person type it on the target (mode: repairWorld).";
    const message = "Answers are stored in the log, so a question cannot ask for a secret.";
    unit.diagnostics.add("secret", within(place, "expect_schema"), message, { hint });
  }
}

function asksForSecret(schema: unknown): boolean {
  if (isJsonObject(schema) && (schema.sensitive === true || schema.format === "password")) return true;
  return typeof schema === "object" && schema !== null && Object.values(schema).some(asksForSecret);
}

function lowerHandler(
  unit: Unit,
  source: HandlerSource,
  hook: HandlerHook,
  host: string,
  place: Place,
): HandlerBinding {
  if (DISPOSITIONS.filter((key) => key in source).length !== 1) {
    unit.diagnostics.add("shape", place, `A handler needs exactly one of ${DISPOSITIONS.join(", ")}.`);
  }
  if (source.error_classes && hook !== "onError") {
    unit.diagnostics.add("shape", within(place, "error_classes"), "Only on_error takes error_classes.", {
      part: "key",
    });
  }
  return defined({
    hook,
    errorClasses: source.error_classes && inOrder(source.error_classes, ERROR_CLASSES),
    action: lowerDisposition(unit, source, `${host}:${hook}:escalate`, place),
    maxTriggers: source.max_triggers,
  });
}

function lowerDisposition(unit: Unit, source: HandlerSource, stepId: string, place: Place): HandlerAction {
  if (source.retry) return { kind: "retry", policy: lowerRetry(source.retry) };
  if (source.repair) return { kind: "repair", flowRef: unit.callee(source.repair, within(place, "repair")) };
  if (!source.escalate) return { kind: "abort" in source ? "abort" : "continue" };
  const at = within(place, "escalate");
  if (source.escalate.mode === "provideInput") {
    const hint = "Use judge, confirm or repairWorld.";
    unit.diagnostics.add("shape", within(at, "mode"), "A handler produces no data, so it cannot ask for input.", {
      hint,
    });
  }
  const question = lowerQuestion(unit, source.escalate, undefined, at);
  return { kind: "escalate", human: unit.placed({ stepId, ...UNSEALED, checkpoint: true, ...question }, at) };
}
