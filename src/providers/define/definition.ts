import type {
  ActionRequest,
  ArchivedVerdict,
  ObservationPart,
  ProviderManifest,
  SessionEnd,
  SessionRequest,
  VerbBinding,
} from "../../flow/provider.ts";
import type { UiTree } from "../../flow/verify/tree.ts";
import type { Duration } from "../../kernel/duration.ts";
import type { Fate } from "../../kernel/effect.ts";
import type { AssetRef, Execution, ProviderHealth, ScreenshotOmission, Viewport } from "../../log/flow/events.ts";
import type { JsonObject } from "../../log/json/value.ts";
import type { Schema } from "../../tools/schema.ts";

type Awaitable<Value> = Value | PromiseLike<Value>;

/** What an action knows about the call it serves. `target` is what the provider's `open` returned. */
export interface ActionCall<Target = undefined> extends SessionRequest, Omit<ActionRequest, "arguments"> {
  readonly target: Target;
  /** Fires at the deadline and on cancel. */
  readonly signal: AbortSignal;
  readonly deadlineAtMs: number;
  /** Adds evidence to the result, with secrets removed. */
  attach(content: string | Uint8Array, mediaType: string): AssetRef;
  /** Says how an element was reached. */
  report(execution: Execution): void;
  /** Work that must finish before a timeout or cancel is reported. */
  onAbort(cleanUp: () => Promise<void>): void;
}

interface ActionBase<Target> {
  /** Default: any object. */
  inputSchema?: Schema;
  outputSchema?: Schema;
  /** When this holds, a step that claims to be readonly is refused: a crash would send it twice. */
  mutates?: boolean | { test(args: JsonObject): boolean }["test"];
  /** A deadline of the action's own, in milliseconds. When the step has one too, the shorter counts. */
  timeoutMs?(args: JsonObject): number | undefined;
  /** A read-only probe that finds out what became of a mutation in doubt. */
  reconcile?(args: JsonObject, call: ActionCall<Target>): Awaitable<Fate>;
  /** How long after the call's deadline the probe's "neverDispatched" is believed. Default: 30 s. */
  reconcileAfter?: Duration;
}

/**
 * An action has `execute`, or else `prepare`, which only looks and returns the function that acts. Whatever goes
 * wrong before that function is called leaves no doubt.
 */
export type Action<Target = undefined> = ActionBase<Target> &
  (
    | { execute(args: JsonObject, call: ActionCall<Target>): unknown }
    | { prepare(args: JsonObject, call: ActionCall<Target>): Awaitable<() => unknown> }
  );

/** What a provider sees. Secrets are removed from the tree for you; keep them out of the screenshot yourself. */
export interface Capture {
  viewport: Viewport;
  /** PNG bytes, or why there are none. */
  screenshot?: Uint8Array | ScreenshotOmission;
  tree?: UiTree;
  metadata?: JsonObject;
}

export interface ProviderDefinition<Target = undefined> {
  name: string;
  /** Part of the lock. Default: "1.0.0". */
  version?: string;
  /** Default: the name. */
  platform?: string;
  actions: Record<string, Action<Target>>;
  verbs?: VerbBinding[];
  features?: ProviderManifest["features"];
  /** Called once for each segment of a run, and for locking. */
  open?(request: SessionRequest): Awaitable<Target>;
  /** Actions that are known only once the target is open. */
  discover?(target: Target): Record<string, Action<Target>>;
  /** With this, element and visual assertions work, and every action is followed by an observation. */
  observe?(target: Target, wants: ObservationPart[]): Awaitable<Capture>;
  recordVerdict?(target: Target, verdict: ArchivedVerdict): Awaitable<void>;
  health?(target: Target): Awaitable<ProviderHealth>;
  close?(target: Target, outcome: SessionEnd): Awaitable<void>;
}
