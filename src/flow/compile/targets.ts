import type { ActChannel, VerifyChannel } from "../../log/flow/events.ts";
import type { ProviderRef } from "../ir.ts";
import { taggedHash } from "../ir-hash.ts";
import { combinedDigest } from "../lock.ts";
import type { ActionSpec, Lockfile, Provider, ProviderManifest, VerbBinding } from "../provider.ts";

/** One provider, as far as the compiler knows it. */
export interface Target {
  provider: ProviderRef;
  digest: string;
  platform: string;
  features: string[];
  actions: Map<string, ActionSpec>;
  verbBindings: VerbBinding[];
  channels: { act: ActChannel[]; verify: VerifyChannel[] };
  mutates?: Provider["mutates"];
}

/** The lock says what the target offers, and the manifest how verbs map onto that. */
export function lockedTarget({ provider, digest, hello, device }: Lockfile, manifest?: ProviderManifest): Target {
  const tree: ("dom" | "uiTree")[] = device.platform === "web" ? ["dom", "uiTree"] : ["uiTree"];
  return {
    provider,
    digest,
    platform: device.platform,
    features: hello.featuresEnabled,
    actions: byName(device.actions),
    verbBindings: manifest?.verbBindings ?? [],
    channels: manifest?.channels ?? { act: tree, verify: [...tree, "vision"] },
  };
}

/** Enough to check a flow. No live target has this digest, so the flow cannot run. */
export function unlockedTarget(manifest: ProviderManifest): Target {
  const { name, version, platform, features, knownActions, verbBindings, channels } = manifest;
  const digest = taggedHash("pointlock-compiler/1/manifest-fallback-digest", manifest);
  return {
    provider: { name, version },
    digest,
    platform,
    features,
    actions: byName(knownActions),
    verbBindings,
    channels,
  };
}

function byName(actions: ActionSpec[]): Map<string, ActionSpec> {
  return new Map(actions.map((action) => [action.name, action]));
}

/** The providers that one flow names. */
export class Targets {
  readonly all: Target[];
  /** The one that verbs act on and assertions look at. */
  readonly screen: Target | undefined;

  constructor(all: Target[]) {
    this.all = all;
    this.screen =
      all.find(({ channels }) => channels.verify.length > 0) ?? all.find(({ verbBindings }) => verbBindings.length > 0);
  }

  get digest(): string {
    return combinedDigest(this.all.map(({ digest }) => digest));
  }

  offering(actionName: string): Target | undefined {
    return this.all.find(({ actions }) => actions.has(actionName));
  }

  action(actionName: string): ActionSpec | undefined {
    return this.offering(actionName)?.actions.get(actionName);
  }

  *actionNames(): Generator<string> {
    for (const { actions } of this.all) yield* actions.keys();
  }
}
