import { z } from "zod";
import { KeelsonError } from "../log/errors.ts";
import { readTextFile } from "../tools/files.ts";
import { parseHashedJson } from "./ir-load.ts";
import { lockfileDigest } from "./lock.ts";
import type { Lockfile } from "./provider.ts";

const versioned = z.object({ name: z.string(), version: z.string() });
const schema = z.record(z.string(), z.unknown());

const LOCKFILE = z.object({
  provider: versioned,
  attestedAt: z.string(),
  hello: z.object({
    protocolSelected: z.object({ major: z.int(), minor: z.int() }),
    featuresEnabled: z.array(z.string()),
    server: versioned,
  }),
  device: z.object({
    platform: z.string(),
    actions: z.array(
      z.object({
        name: z.string(),
        inputSchema: schema,
        outputSchema: schema.optional(),
        protection: z.enum(["standard", "protected"]),
      }),
    ),
  }),
  digest: z.string(),
});

const LOCKFILES = z.union([LOCKFILE, z.array(LOCKFILE)]);

/** `shop.flow.yaml` is locked by `shop.flow.lock.json` beside it. */
export function lockfilePathOf(flowPath: string): string {
  return `${flowPath.replace(/\.(ya?ml|json)$/i, "")}.lock.json`;
}

/** One provider's lock is written as it is, and those of several as a list. */
export function formatLockfiles(lockfiles: readonly Lockfile[]): string {
  return `${JSON.stringify(lockfiles.length === 1 ? lockfiles[0] : lockfiles, null, 2)}\n`;
}

export async function readLockfiles(path: string): Promise<Lockfile[]> {
  const refuse = (fault: string): never => {
    throw new KeelsonError("invalid_lockfile", {
      message: `${path} is not a usable lockfile: ${fault}`,
      hint: "Write it again with `keelson lock`.",
    });
  };
  const text = await readTextFile(path);
  const { exact, plain } = parseHashedJson<Lockfile | Lockfile[]>(text, () => LOCKFILES, refuse);
  for (const lockfile of [exact].flat()) {
    if (lockfile.digest !== lockfileDigest(lockfile))
      refuse(`the digest of ${lockfile.provider.name} does not match its content.`);
  }
  return [plain].flat();
}
