import { randomUUID } from "node:crypto";
import type {
  ActionRequest,
  ActionSpec,
  ObservationPart,
  Provider,
  ProviderManifest,
  ProviderSession,
  SessionRequest,
} from "../../flow/provider.ts";
import type { UiTree } from "../../flow/verify/tree.ts";
import type { Send } from "../../kernel/attempt.ts";
import { KeelsonError } from "../../log/errors.ts";
import type { Observation } from "../../log/flow/events.ts";
import { toJsonSchema } from "../../tools/schema.ts";
import { Assets } from "./assets.ts";
import { type Host, timeoutOf } from "./attempt.ts";
import type { Action, ProviderDefinition } from "./definition.ts";
import { execute, mutates, reconcile } from "./execute.ts";
import { explain, redactError } from "./failure.ts";

/**
 * Builds a provider from plain functions, and adds argument checks, deadlines, redaction and crash recovery.
 *
 * @example
 * export default provider({ name: "mail", actions: { "mail.send": { mutates: true, execute: (args) => send(args) } } });
 */
export function provider<Target = undefined>(definition: ProviderDefinition<Target>): Provider {
  const manifest = manifestOf(definition);
  return {
    manifest,
    mutates: (actionName, args) => mutates(definition.actions[actionName], args),
    async openSession(request) {
      const target = (await definition.open?.(request)) as Target;
      try {
        return sessionOf(definition, manifest, {
          request,
          target,
          assets: new Assets((value) => request.redact(value)),
        });
      } catch (error) {
        await definition.close?.(target, "shutdown");
        throw error;
      }
    },
  };
}

function manifestOf<Target>(definition: ProviderDefinition<Target>): ProviderManifest {
  const { name, version = "1.0.0", platform = name, verbs = [], features = [], actions, observe } = definition;
  if (typeof name !== "string" || name === "") throw invalid("A provider needs a name.");
  return {
    name,
    version,
    protocol: { major: 1, minor: 0 },
    platform,
    features,
    verbBindings: verbs,
    channels: {
      act: [...new Set(verbs.map(({ channel }) => channel))],
      verify: observe ? ["dom", "uiTree", "vision"] : [],
    },
    knownActions: specsOf(actions ?? {}),
  };
}

function specsOf<Target>(actions: Record<string, Action<Target>>): ActionSpec[] {
  return Object.entries(actions)
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([name, action]) => {
      if (!("execute" in action || "prepare" in action)) throw invalid(`The action "${name}" has no execute function.`);
      return {
        name,
        inputSchema: action.inputSchema ? toJsonSchema(action.inputSchema) : { type: "object" },
        ...(action.outputSchema && { outputSchema: toJsonSchema(action.outputSchema) }),
        protection: "standard",
      };
    });
}

function invalid(message: string): KeelsonError {
  return new KeelsonError("invalid_provider", {
    message,
    hint: 'Declare it as provider({ name: "mail", actions: { "mail.send": { execute: (args, call) => … } } }).',
  });
}

function sessionOf<Target>(
  definition: ProviderDefinition<Target>,
  manifest: ProviderManifest,
  host: Host<Target>,
): ProviderSession {
  const { name, version, protocol, features, platform } = manifest;
  const { target, request: session } = host;
  const actions = new Map(Object.entries({ ...definition.actions, ...definition.discover?.(target) }));
  const specs = specsOf(Object.fromEntries(actions));
  const sessionId = randomUUID();
  const used = new Set<string>();
  let ending: Promise<void> | undefined;
  const rethrow = (error: unknown): never => {
    throw redactError(error, (text) => session.redact(text));
  };
  return {
    attestation: () => ({
      provider: { name, version },
      hello: { protocolSelected: protocol, featuresEnabled: features, server: { name, version } },
      device: { platform, actions: specs },
    }),
    marksSend: true,
    timeoutMs: (request) => timeoutOf(actions.get(request.actionName), request),
    async execute(request: ActionRequest, signal: AbortSignal, send?: Send) {
      const action = actions.get(request.actionName);
      if (!action) throw new Error(`The provider ${name} has no action "${request.actionName}".`);
      if (ending) throw new Error(`This session of ${name} has ended.`);
      if (used.has(request.callId)) throw new Error(`The call id ${request.callId} was used before.`);
      used.add(request.callId);
      const outcome = await execute(host, action, request, signal, send).catch(rethrow);
      if (outcome.outcome !== "succeeded" || !definition.observe) return outcome;
      // The action is done whether or not its result can be seen.
      const after = await observe(definition, host, ["screenshot", "uiSnapshot"]).catch(() => undefined);
      return after ? { ...outcome, result: { ...outcome.result, after } } : outcome;
    },
    reconcile: (request, signal) =>
      reconcile(host, actions.get(request.actionName), request, signal).catch((error: unknown) => ({
        fate: "logUnavailable",
        reason: session.redact(explain(error)),
      })),
    observe: ({ wants }) => observe(definition, host, wants).catch(rethrow),
    fetchEvidence: async (asset) => host.assets.get(asset),
    recordVerdict: (verdict) => (async () => definition.recordVerdict?.(target, verdict))().catch(rethrow),
    currentCursor: async () => ({ sessionId, lastSequence: used.size }),
    health: () =>
      (async () => (ending ? { ok: false } : ((await definition.health?.(target)) ?? { ok: true })))().catch(
        (error: unknown) => ({ ok: false, degraded: session.redact(explain(error)) }),
      ),
    end: (outcome) => (ending ??= (async () => definition.close?.(target, outcome))()),
  };
}

async function observe<Target>(
  definition: ProviderDefinition<Target>,
  { request, target, assets }: Host<Target>,
  wants: ObservationPart[],
): Promise<Observation> {
  const blind = { viewport: { width: 0, height: 0, scaleFactor: 1 } };
  const capture = definition.observe ? await definition.observe(target, wants) : undefined;
  const { screenshot = "policy", tree, metadata } = capture ?? {};
  return {
    id: randomUUID(),
    deviceId: request.deviceId,
    capturedAtMs: Date.now(),
    viewport: (capture ?? blind).viewport,
    ...(typeof screenshot === "string"
      ? { screenshotOmission: screenshot }
      : { screenshot: assets.addClean(screenshot, "image/png") }),
    ...(tree
      ? { uiSnapshot: { evidence: assets.addClean(encodeTree(tree, request), "application/json") } }
      : { uiSnapshotOmission: wants.includes("uiSnapshot") ? "driverUnsupported" : "policy" }),
    ...(metadata && { metadata: request.redact(metadata) }),
  };
}

/** A parent's index is kept from the redactor, which would take it for a secret of the same digits. */
function encodeTree({ context, nodes }: UiTree, request: SessionRequest): Uint8Array {
  const clean = nodes.map(({ parent, ...facts }) => ({ parent, ...request.redact(facts) }));
  return Buffer.from(JSON.stringify({ context: request.redact(context), nodes: clean }));
}
