import { KeelsonError } from "../log/errors.ts";
import { type Capability, type Drift, driftError, findDrift } from "../tools/lock.ts";
import type { FlowBundle, FlowIR } from "./ir.ts";
import { taggedHash } from "./ir-hash.ts";
import { providersOf } from "./ir-walk.ts";
import { type Attestation, attest, type Lockfile, type Provider } from "./provider.ts";

/** A flow with all that a run needs of it. The lockfiles serve to show how a target has drifted. */
export type LockedFlow = FlowBundle & { lockfiles: Lockfile[] };

export function lockfileDigest(attestation: Attestation): string {
  return taggedHash("pointlock-lockfile/1", { ...attestation, digest: undefined, attestedAt: undefined });
}

/** What a flow pins: its provider's digest, or one digest over those of several. */
export function combinedDigest(digests: readonly string[]): string {
  const [only, ...others] = digests;
  return only !== undefined && others.length === 0 ? only : taggedHash("keelson-lockfiles/1", digests.toSorted());
}

/** Asks a live target what it can do and freezes the answer. */
export async function lockProvider(provider: Provider, deviceId?: string): Promise<Lockfile> {
  const attestation: Attestation = JSON.parse(JSON.stringify(await attest(provider, deviceId)));
  return { ...attestation, attestedAt: new Date().toISOString(), digest: lockfileDigest(attestation) };
}

/** Throws `capability_drift` unless the live targets are those that the flow and its callees were compiled for. */
export function checkAttestations(flow: FlowBundle & { lockfiles?: Lockfile[] }, live: readonly Attestation[]): void {
  const digests = new Map(live.map((attestation) => [attestation.provider.name, lockfileDigest(attestation)]));
  const drifted = [flow.root, ...flow.subflows].find(
    (ir) => ir.lockfileDigest !== combinedDigest(providersOf(ir).map(({ name }) => digests.get(name) ?? "")),
  );
  if (drifted !== undefined) throw refusalOf(drifted, flow.lockfiles ?? [], live);
}

function refusalOf(flow: FlowIR, lockfiles: readonly Lockfile[], live: readonly Attestation[]): KeelsonError {
  for (const { name } of providersOf(flow)) {
    const [locked, now] = [lockfiles, live].map((all) => all.find(({ provider }) => provider.name === name));
    const drifts = locked === undefined ? [] : driftBetween(locked, now);
    if (drifts.length === 0) continue;
    const hint = "If the change is intended, run `keelson lock` on the flow file, then run or resume with that file.";
    return driftError(`The provider ${name}`, drifts, hint);
  }
  return new KeelsonError("capability_drift", {
    message: `The flow ${flow.flowId} was not compiled for what its providers offer now.`,
    hint: "Compile it again after `keelson lock`. With the lockfile it was compiled against, --lockfile shows what differs.",
    details: { lockfileDigest: flow.lockfileDigest },
  });
}

export function driftBetween(before: Attestation, after: Attestation | undefined): Drift[] {
  return findDrift(capabilities(before), after ? capabilities(after) : []);
}

function capabilities({ provider, hello, device }: Attestation): Capability[] {
  const target = { name: "(target)", version: provider.version, platform: device.platform, ...hello };
  return [target, ...device.actions];
}
