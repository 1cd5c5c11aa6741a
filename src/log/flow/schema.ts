import { z } from "zod";
import type { Json, JsonObject } from "../json/value.ts";
import { type FlowEvent, type FlowPayload, HANDLER_HOOKS, PHASES } from "./events.ts";

const object = z.strictObject;
const text = z.string();
const hash = text.regex(/^sha256:[0-9a-f]{64}$/);
const digest = text.regex(/^[0-9a-f]{64}$/);
const count = z.int().min(0);
const ordinal = z.int().min(1);
const json = z.unknown().nonoptional() as z.ZodType<Json>;
const jsonObject = z.record(text, z.unknown()) as z.ZodType<JsonObject>;

const hook = z.enum(HANDLER_HOOKS);
const status = z.enum(["pass", "fail", "unknown"]);
const purpose = z.enum(["step", "supervision"]);
const supervisePolicy = z.enum(["mutating", "all"]).nullable();
const screenshotOmission = z.enum(["policy", "protectedAction"]).optional();
const uiSnapshotOmission = z.enum(["policy", "protectedAction", "driverUnsupported"]).optional();

const runPath = z
  .array(
    z.discriminatedUnion("kind", [
      object({ kind: z.literal("flow"), flowId: text, irHash: hash }),
      object({ kind: z.literal("step"), stepId: text }),
      object({ kind: z.literal("call"), stepId: text.optional(), calleeFlowId: text, calleeIrHash: hash }),
      object({ kind: z.literal("iteration"), index: count, key: text.optional() }),
      object({ kind: z.literal("hook"), hook, trigger: ordinal }),
      object({ kind: z.literal("attempt"), n: ordinal }),
      object({ kind: z.literal("phase"), phase: z.enum(PHASES) }),
      object({ kind: z.literal("assertion"), assertId: text }),
    ]),
  )
  .meta({ id: "RunPath" });

const asset = object({ id: text, mediaType: text, uri: text, sha256: digest.optional() }).meta({ id: "AssetRef" });
const evidence = object({ asset, sha256: digest, localPath: text }).meta({ id: "EvidenceRef" });
const evidenceLists = {
  localized: z.array(evidence).optional(),
  localizationGaps: z.array(object({ asset, reason: text })).optional(),
};
const viewport = object({ width: z.number(), height: z.number(), scaleFactor: z.number() });

const observation = object({
  id: text,
  deviceId: text,
  capturedAtMs: count,
  viewport,
  screenshot: asset.optional(),
  screenshotOmission,
  uiSnapshot: object({ evidence: asset }).optional(),
  uiSnapshotOmission,
  metadata: jsonObject.optional(),
}).meta({ id: "Observation" });

const observationRecord = object({
  observationId: text,
  capturedAtMs: count,
  viewport: viewport.optional(),
  screenshot: evidence.optional(),
  screenshotOmission,
  uiSnapshot: evidence.optional(),
  uiSnapshotOmission,
});

const context = object({
  contextKind: z.enum(["native", "web"]),
  contextId: text,
  documentEpoch: z.union([count, text]),
});
const execution = z.discriminatedUnion("mode", [
  object({ mode: z.enum(["nativeSemantic", "webSemantic"]), context }),
  object({
    mode: z.literal("coordinateFallback"),
    context,
    fallbackReason: z.enum(["semanticInteractionUnavailable", "platformLimitation"]),
  }),
]);

const actionOutcome = z.discriminatedUnion("outcome", [
  object({
    outcome: z.literal("succeeded"),
    result: object({
      callId: text,
      startedAtMs: count,
      finishedAtMs: count,
      output: json,
      before: observation.optional(),
      after: observation.optional(),
      evidence: z.array(asset),
      execution: execution.optional(),
    }),
  }),
  object({
    outcome: z.enum(["failed", "cancelled", "timedOut"]),
    error: object({ code: text, message: text, retryable: z.boolean(), details: json.optional() }),
  }),
]);

const assertionOutcome = object({
  assertId: text,
  result: status,
  channel: z.enum(["dom", "uiTree", "vision"]).optional(),
  reason: text,
}).meta({ id: "AssertionOutcomeRecord" });

const verdict = object({
  status,
  degraded: z.boolean(),
  summary: text,
  evidence: z.array(asset),
  supersedes: text.regex(/^seq:\d+$/).optional(),
}).meta({ id: "Verdict" });

const callFrame = object({
  flowId: text,
  irHash: hash,
  callStepId: text.optional(),
  inputsSnapshot: jsonObject,
  vars: jsonObject,
  iterStack: z.array(object({ as: text, index: count, key: text.optional() })),
  nextIndex: count,
});

const eventCursor = object({ sessionId: text, lastSequence: count }).optional();
const providerStateSummary = object({
  sessionLineage: z.array(text),
  eventCursor,
  attestation: object({ lockfileDigest: hash, attestedAt: text }),
  health: object({ ok: z.boolean(), degraded: z.union([text, z.boolean()]).optional() }),
  deviceId: text,
  platform: text.optional(),
})
  .meta({ id: "ProviderStateSummary" })
  .optional();

const alignmentReport = object({
  entries: z.array(
    object({
      runPath,
      stepId: text,
      class: z.enum(["reusable", "judgeDirty", "effectDirty", "new", "orphaned"]),
      reason: text.optional(),
    }),
  ),
  resumePoint: runPath.optional(),
  requiresConfirmation: z.array(
    object({
      runPath,
      stepId: text.optional(),
      cause: z.enum(["orderInvalidated", "mutatingReexec", "positionalReplay", "frontierUnknown"]),
      reason: text,
    }),
  ),
});

const stepState = z.enum([
  ...(["pending", "ready", "probing", "acting", "settling", "observing", "asserting"] as const),
  ...(["drifted", "awaitingHuman", "suspended", "judged", "skipped", "blocked", "aborted"] as const),
]);

function typed<const Type extends string, Shape extends z.ZodRawShape>(
  type: Type,
  shape: Shape,
): z.ZodObject<{ type: z.ZodLiteral<Type> } & Shape> {
  return object({ type: z.literal(type), ...shape });
}

export const payloadShape: z.ZodType<FlowPayload> = z.discriminatedUnion("type", [
  typed("runStarted", { irHash: hash, lockfileDigest: hash, paramsSnapshot: jsonObject, supervisePolicy }),
  typed("stepEntered", { stepId: text, effectHash: hash, judgeHash: hash, resolvedInputs: json }),
  typed("preflightProbed", { outcomes: z.array(assertionOutcome) }),
  typed("actionIntent", {
    callId: text,
    argsSnapshot: json,
    chainIndex: ordinal.optional(),
    channel: z.enum(["dom", "uiTree", "coordinate"]).optional(),
    actionName: text.optional(),
  }),
  typed("actionSettled", { callId: text, outcome: actionOutcome }),
  typed("observationRecorded", { observation: observationRecord }),
  typed("assertionEvaluated", { outcome: assertionOutcome }),
  typed("verdictRecorded", { verdict, ...evidenceLists, remoteArchivalError: text.optional() }),
  typed("stepExited", { state: stepState, output: json.optional(), providerStateSummary, ...evidenceLists }),
  typed("callFramePushed", { frame: callFrame, rebase: z.literal(true).optional() }),
  typed("callFramePopped", { outputs: json.optional() }),
  typed("handlerTriggered", {
    hook,
    trigger: ordinal,
    disposition: z.enum(["retry", "continue", "abort", "escalate", "repair"]).optional(),
  }),
  typed("humanRequested", {
    requestId: text,
    purpose,
    mode: z.enum(["confirm", "judge", "provideInput", "repairWorld"]).optional(),
    prompt: text,
    presents: json,
    decisions: z.array(text).optional(),
    outputSchema: json.optional(),
    deadlineAtMs: count.optional(),
  }).refine((request) => request.purpose !== "step" || request.mode !== undefined, {
    path: ["mode"],
    error: 'is required when the purpose is "step"',
  }),
  typed("humanResponded", { requestId: text, purpose, response: json, actor: text }),
  typed("runSuspended", { reason: text.nullable(), providerStateSummary }),
  typed("runResumed", { alignmentReport, supervisePolicy, eventCursor, lockfileDigest: hash.optional() }),
  typed("runFinished", {
    verdict: verdict.nullable(),
    remoteArchivalError: text.optional(),
    outputs: jsonObject.optional(),
    cause: z.enum(["cancelled", "abandoned"]).optional(),
    reason: text.optional(),
  }),
]);

export const eventShape: z.ZodType<FlowEvent> = object({
  runId: text,
  seq: ordinal,
  atMs: count,
  runPath,
  payload: payloadShape,
});

/** The JSON Schema (2020-12) of the 17 payloads. */
export function flowPayloadSchema(): JsonObject {
  return { title: "Flow log payload", ...(z.toJSONSchema(payloadShape) as JsonObject) };
}
