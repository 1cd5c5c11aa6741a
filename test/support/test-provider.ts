import { createHash, randomUUID } from "node:crypto";
import type {
  ActionRequest,
  ArchivedVerdict,
  CallFate,
  Provider,
  ProviderManifest,
  ProviderSession,
  SessionEnd,
  SessionRequest,
  Verb,
} from "../../src/flow/provider.ts";
import type { UiNode } from "../../src/flow/verify/tree.ts";
import type { ActionOutcome, AssetRef, Observation } from "../../src/log/flow/events.ts";
import type { Json, JsonObject } from "../../src/log/json/value.ts";

/** Returns the output (undefined echoes the arguments) or a whole outcome. A throw is a call with no terminal. */
type Script = (args: JsonObject, request: ActionRequest, signal: AbortSignal) => unknown;

export interface TestProviderOptions {
  name?: string;
  platform?: string;
  /** Adds to the actions that echo their arguments, or replaces them. */
  actions?: Record<string, Script>;
  /** Input schemas by action. Default: any object. */
  schemas?: Record<string, JsonObject>;
  /** What is on the screen; null omits the tree. */
  nodes?: UiNode[] | null;
  /** Default: the truth, from what this provider object was sent. */
  reconcile?: (request: ActionRequest) => CallFate | Promise<CallFate>;
  /** Replaces methods of each session, to make one fail. */
  session?: Partial<ProviderSession>;
}

export interface TestProvider extends Provider {
  /** Read at each call, so a test can change them between segments. */
  options: TestProviderOptions;
  /** Every dispatch of every session. */
  calls: ActionRequest[];
  /** Dispatches of one action, or of all. */
  count(actionName?: string): number;
  /** How often each method was called. */
  counts: { openSession: number; observe: number; reconcile: number; fetchEvidence: number };
  verdicts: ArchivedVerdict[];
  ends: SessionEnd[];
}

export const failed = (code: string, retryable = false): ActionOutcome => ({
  outcome: "failed",
  error: { code, message: code, retryable },
});
export const timedOut = (): ActionOutcome => ({
  outcome: "timedOut",
  error: { code: "action_timed_out", message: "timed out", retryable: false },
});
export const cancelled = (): ActionOutcome => ({
  outcome: "cancelled",
  error: { code: "action_cancelled", message: "cancelled", retryable: false },
});

/** A node that is visible and enabled unless told otherwise. */
export const node = (fields: UiNode): UiNode => ({
  role: "",
  name: "",
  identifier: "",
  text: "",
  value: "",
  visible: true,
  enabled: true,
  tag: "div",
  ...fields,
});

const PIXEL = Buffer.from(
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==",
  "base64",
);
const VERB_ACTIONS: Record<Verb, string> = {
  tap: "tapElement",
  set_value: "setElementValue",
  clear: "clearElement",
  wait_for: "waitForElement",
  find: "findElement",
  observe: "observe",
  screenshot: "screenshot",
};
const echo: Script = () => undefined;
const DEFAULT_ACTIONS: Record<string, Script> = {
  ...Object.fromEntries([...Object.values(VERB_ACTIONS), "echo", "scroll"].map((name) => [name, echo])),
  tap: (args) => ({ ...args, accepted: true }),
  inputText: (args) => ({ ...args, characters: [...String(args.text)].length }),
};

/** A provider named "test" that counts what it is asked and answers as scripted. */
export function testProvider(options: TestProviderOptions = {}): TestProvider {
  const terminals = new Map<string, ActionOutcome>();
  const self: TestProvider = {
    options,
    calls: [],
    counts: { openSession: 0, observe: 0, reconcile: 0, fetchEvidence: 0 },
    verdicts: [],
    ends: [],
    count: (actionName) =>
      self.calls.filter((call) => actionName === undefined || call.actionName === actionName).length,
    get manifest() {
      return manifestOf(self.options);
    },
    async openSession(request) {
      self.counts.openSession++;
      return { ...openSession(self, request, terminals), ...self.options.session };
    },
  };
  return self;
}

function manifestOf({ name = "test", platform = "test", actions, schemas }: TestProviderOptions): ProviderManifest {
  const bindings = (Object.entries(VERB_ACTIONS) as [Verb, string][]).flatMap(([verb, actionName]) =>
    (["dom", "uiTree"] as const).map((channel) => ({ verb, channel, actionName })),
  );
  return {
    name,
    version: "1.0.0",
    protocol: { major: 1, minor: 0 },
    platform,
    features: ["device.semanticActions.v1", "observation.uiSnapshot.v1", "verdict.record.v1"],
    verbBindings: [...bindings, { verb: "tap", channel: "coordinate", actionName: "tap" }],
    channels: { act: ["dom", "uiTree", "coordinate"], verify: ["dom", "uiTree", "vision"] },
    knownActions: Object.keys({ ...DEFAULT_ACTIONS, ...actions })
      .sort()
      .map((action) => ({
        name: action,
        inputSchema: schemas?.[action] ?? { type: "object" },
        protection: "standard",
      })),
  };
}

function openSession(
  self: TestProvider,
  { deviceId, redact }: SessionRequest,
  terminals: Map<string, ActionOutcome>,
): ProviderSession {
  const { name, version, protocol, features, platform, knownActions } = self.manifest;
  const sessionId = randomUUID();
  const used = new Set<string>();
  const assets = new Map<string, Uint8Array>();
  const attach = (bytes: Uint8Array, mediaType: string): AssetRef => {
    const sha256 = createHash("sha256").update(bytes).digest("hex");
    assets.set(sha256, bytes);
    return { id: sha256.slice(0, 12), mediaType, uri: `test:${sha256}`, sha256 };
  };
  return {
    attestation: () => ({
      provider: { name, version },
      hello: { protocolSelected: protocol, featuresEnabled: features, server: { name, version } },
      device: { platform, actions: knownActions },
    }),
    async execute(request, signal) {
      const { callId, actionName } = request;
      const script = self.options.actions?.[actionName] ?? DEFAULT_ACTIONS[actionName];
      if (!script) throw new Error(`${actionName} is not attested`);
      if (used.has(callId)) throw new Error(`callId ${callId} was used before`);
      used.add(callId);
      self.calls.push(request);
      const answer = await script(request.arguments, request, signal);
      const output = (answer === undefined ? request.arguments : answer) as Json;
      const outcome: ActionOutcome = redact(
        isOutcome(answer)
          ? answer
          : { outcome: "succeeded", result: { callId, startedAtMs: 0, finishedAtMs: 0, output, evidence: [] } },
      );
      terminals.set(callId, outcome);
      return outcome;
    },
    async reconcile(request) {
      self.counts.reconcile++;
      if (self.options.reconcile) return self.options.reconcile(request);
      if (!self.calls.some((call) => call.callId === request.callId)) return { fate: "neverDispatched" };
      const outcome = terminals.get(request.callId);
      const isKnown = outcome?.outcome === "succeeded" || outcome?.outcome === "failed";
      return isKnown ? { fate: "completed", outcome } : { fate: "startedNoTerminal" };
    },
    async observe(): Promise<Observation> {
      const { nodes = [] } = self.options;
      const tree = Buffer.from(
        JSON.stringify(redact({ context: { contextKind: platform === "web" ? "web" : "native" }, nodes })),
      );
      return {
        id: `observation-${++self.counts.observe}`,
        deviceId,
        capturedAtMs: 0,
        viewport: { width: 1, height: 1, scaleFactor: 1 },
        screenshot: attach(PIXEL, "image/png"),
        ...(nodes === null
          ? { uiSnapshotOmission: "driverUnsupported" }
          : { uiSnapshot: { evidence: attach(tree, "application/json") } }),
      };
    },
    async fetchEvidence(asset) {
      self.counts.fetchEvidence++;
      const bytes = assets.get(asset.sha256 ?? "");
      if (!bytes) throw new Error(`no asset ${asset.id}`);
      return bytes;
    },
    recordVerdict: async (verdict) => void self.verdicts.push(verdict),
    currentCursor: async () => ({ sessionId, lastSequence: self.calls.length }),
    health: async () => ({ ok: true }),
    end: async (outcome) => void self.ends.push(outcome),
  };
}

function isOutcome(answer: unknown): answer is ActionOutcome {
  return (
    typeof answer === "object" && answer !== null && "outcome" in answer && ("error" in answer || "result" in answer)
  );
}
