import type { Send } from "../kernel/attempt.ts";
import type {
  ActChannel,
  ActionOutcome,
  AssetRef,
  EventCursor,
  Observation,
  ProviderHealth,
  VerdictStatus,
  VerifyChannel,
} from "../log/flow/events.ts";
import type { Json, JsonObject } from "../log/json/value.ts";
import type { Verb } from "./ir.ts";

/** What a flow acts through. A provider never retries and never judges. `provider()` builds one from plain functions. */
export interface Provider {
  readonly manifest: ProviderManifest;
  /** Actions that the runner starts as child runs, with the step's arguments as input, instead of calling `execute`. */
  readonly children?: Readonly<Record<string, { readonly name: string }>>;
  /** Whether such a call can change things, so that the compiler refuses it as readonly. It may throw if unsure. */
  mutates?(actionName: string, args: JsonObject): boolean;
  /** One session for each segment of a run. All or nothing: when it rejects, nothing is left open. */
  openSession(request: SessionRequest): Promise<ProviderSession>;
}

export function isProvider(value: unknown): value is Provider {
  const { manifest, openSession } = (value ?? {}) as Partial<Provider>;
  return typeof manifest?.name === "string" && typeof openSession === "function";
}

/** What is known of a provider without opening it. */
export type ProviderManifest = {
  name: string;
  version: string;
  protocol: { major: number; minor: number };
  platform: string;
  features: string[];
  verbBindings: VerbBinding[];
  /** A provider with no verify channels is never asked to observe. */
  channels: { act: ActChannel[]; verify: VerifyChannel[] };
  knownActions: ActionSpec[];
};

export type { Verb };

/**
 * The action behind a verb on one channel. Its arguments are the verb's own: `element` (a selector) with `value` or
 * `state`, and on the coordinate channel `x` and `y` in place of `element`.
 */
export type VerbBinding = { verb: Verb; channel: ActChannel; actionName: string; requiresFeature?: string };

/** Names may hold dots. */
export type ActionSpec = {
  name: string;
  inputSchema: JsonObject;
  outputSchema?: JsonObject;
  protection: "standard" | "protected";
};

/** What a live target says it can do. */
export type Attestation = {
  provider: { name: string; version: string };
  hello: {
    protocolSelected: { major: number; minor: number };
    featuresEnabled: string[];
    server: { name: string; version: string };
  };
  device: { platform: string; actions: ActionSpec[] };
};

/** A frozen attestation. `digest` covers everything but itself and `attestedAt`. */
export type Lockfile = Attestation & { attestedAt: string; digest: string };

/** What one provider remembers for one run, across segments and machines. It lives in the store. */
export interface ProviderMemory {
  get(key: string): Promise<Json | undefined>;
  /** Resolves once the value is on disk, and rejects when this process no longer owns the run. */
  set(key: string, value: Json): Promise<void>;
  delete(key: string): Promise<void>;
}

export interface SessionRequest {
  runId: string;
  deviceId: string;
  memory: ProviderMemory;
  /** Removes every secret that the flow names. Outputs, errors, evidence and memory must pass through it. */
  redact<Value extends Json>(value: Value): Value;
  /** Resolves a secret now; `redact` removes it from then on. */
  secret(name: string): Promise<string>;
}

export interface ActionRequest {
  /** New for every try. */
  callId: string;
  actionName: string;
  /** With secrets resolved. */
  arguments: JsonObject;
  /** Derived from the run, the step instance and the arguments, so it is the same on every try. */
  idempotencyKey: string;
  effect: "mutating" | "readonly";
  idempotent: boolean;
  /** The act-chain slot's channel. */
  channel?: ActChannel;
  /** Default: 60 s. */
  actionTimeoutMs?: number;
}

/** `neverDispatched` is a promise that the call had no effect and never will. */
export type CallFate =
  | { fate: "completed"; outcome: ActionOutcome }
  | { fate: "neverDispatched" }
  /** It is not there, but may yet land until `afterMs` past its deadline. The runner asks again then. */
  | { fate: "notFound"; afterMs: number }
  | { fate: "startedNoTerminal" }
  | { fate: "logUnavailable"; reason: string };

export type ObservationPart = "screenshot" | "uiSnapshot";
export type SessionEnd = "completed" | "failed" | "cancelled" | "shutdown";
export type ArchivedVerdict = { status: VerdictStatus; summary: string; evidence: AssetRef[] };

export interface ProviderSession {
  attestation(): Attestation;
  /**
   * For a mutation, `failed` says that it did not happen, unless `mayHaveApplied` holds for the outcome. `timedOut`,
   * `cancelled` and a rejection leave it in doubt. A used `callId` is rejected.
   */
  execute(request: ActionRequest, signal: AbortSignal): Promise<ActionOutcome>;
  /** @internal Set by a session that commits notes of its own, and so puts only the call itself through `send`. */
  readonly marksSend?: boolean;
  /** @internal */
  execute(request: ActionRequest, signal: AbortSignal, send: Send): Promise<ActionOutcome>;
  /** How long a call may take, if its action has a deadline of its own. Default: the request's. */
  timeoutMs?(request: ActionRequest): number;
  /** What became of an earlier `execute`, which any session of the run may have been given. It changes nothing. */
  reconcile(request: ActionRequest, signal: AbortSignal): Promise<CallFate>;
  /** A part that cannot be had is an omission, not an error. A tree is a `UiTree` as JSON. */
  observe(request: { wants: ObservationPart[] }): Promise<Observation>;
  /** The bytes of an asset of this session. A rejection becomes a gap in the evidence. */
  fetchEvidence(asset: AssetRef): Promise<Uint8Array>;
  /** Archives a verdict on the target. A rejection is noted and changes nothing. */
  recordVerdict(verdict: ArchivedVerdict): Promise<void>;
  currentCursor(): Promise<EventCursor>;
  /** Never rejects. */
  health(): Promise<ProviderHealth>;
  /** May be called twice. `completed` and `cancelled` say that no segment will follow. */
  end(outcome: SessionEnd): Promise<void>;
}

/** True for a mutation that answered with an error after it was sent. The step fails, and is never sent again unasked. */
export function mayHaveApplied(outcome: ActionOutcome): boolean {
  if (outcome.outcome === "succeeded") return false;
  return (outcome.error.details as { mayHaveApplied?: unknown } | null | undefined)?.mayHaveApplied === true;
}

/** A session request that belongs to no run, for locking and for tests. */
export function detachedRequest(overrides: Partial<SessionRequest> = {}): SessionRequest {
  const values = new Map<string, Json>();
  return {
    runId: "detached",
    deviceId: "default",
    memory: {
      get: async (key) => structuredClone(values.get(key)),
      set: async (key, value) => void values.set(key, structuredClone(value)),
      delete: async (key) => void values.delete(key),
    },
    redact: (value) => value,
    secret: (name) => Promise.reject(new Error(`The secret ${name} is not available outside a run.`)),
    ...overrides,
  };
}

/** Asks the live target what it can do. */
export async function attest(provider: Provider, deviceId = "default"): Promise<Attestation> {
  const session = await provider.openSession(detachedRequest({ deviceId }));
  try {
    return session.attestation();
  } finally {
    await session.end("shutdown");
  }
}
