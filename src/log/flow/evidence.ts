import type { Json, JsonObject } from "../json/value.ts";

/** Something a provider captured and can hand over. `sha256` is bare hex. */
export type AssetRef = { id: string; mediaType: string; uri: string; sha256?: string };
/** An asset whose bytes are in the store, under `sha256`. */
export type EvidenceRef = { asset: AssetRef; sha256: string; localPath: string };
/** An asset whose bytes could not be stored. */
export type EvidenceGap = { asset: AssetRef; reason: string };

export type Viewport = { width: number; height: number; scaleFactor: number };
export type ScreenshotOmission = "policy" | "protectedAction";
type UiSnapshotOmission = ScreenshotOmission | "driverUnsupported";

/** What a provider saw, with its bytes still on the provider's side. */
export type Observation = {
  id: string;
  deviceId: string;
  capturedAtMs: number;
  viewport: Viewport;
  screenshot?: AssetRef;
  screenshotOmission?: ScreenshotOmission;
  uiSnapshot?: { evidence: AssetRef };
  uiSnapshotOmission?: UiSnapshotOmission;
  metadata?: JsonObject;
};

/** An observation once its bytes are stored. */
export type ObservationRecord = {
  observationId: string;
  capturedAtMs: number;
  viewport?: Viewport;
  screenshot?: EvidenceRef;
  screenshotOmission?: ScreenshotOmission;
  uiSnapshot?: EvidenceRef;
  uiSnapshotOmission?: UiSnapshotOmission;
};

export type ActChannel = "dom" | "uiTree" | "coordinate";
export type VerifyChannel = "dom" | "uiTree" | "vision";
type ExecutionContext = { contextKind: "native" | "web"; contextId: string; documentEpoch: number | string };
type FallbackReason = "semanticInteractionUnavailable" | "platformLimitation";
export type Execution =
  | { mode: "nativeSemantic" | "webSemantic"; context: ExecutionContext }
  | { mode: "coordinateFallback"; context: ExecutionContext; fallbackReason: FallbackReason };
export type ExecutionMode = Execution["mode"];

type ActionResult = {
  callId: string;
  startedAtMs: number;
  finishedAtMs: number;
  output: Json;
  before?: Observation;
  after?: Observation;
  evidence: AssetRef[];
  execution?: Execution;
};
export type ActionError = { code: string; message: string; retryable: boolean; details?: Json };
export type ActionOutcome =
  { outcome: "succeeded"; result: ActionResult } | { outcome: "failed" | "cancelled" | "timedOut"; error: ActionError };

export type VerdictStatus = "pass" | "fail" | "unknown";
/** `channel` is the one that answered. */
export type AssertionOutcomeRecord = {
  assertId: string;
  result: VerdictStatus;
  channel?: VerifyChannel;
  reason: string;
};
/** `supersedes` is `"seq:<n>"`, the position of the verdict this one replaces. */
export type Verdict = {
  status: VerdictStatus;
  degraded: boolean;
  summary: string;
  evidence: AssetRef[];
  supersedes?: string;
};
