import { existsSync } from "node:fs";
import { type CompiledFlow, type CompileOptions, compileFlow } from "../../flow/compile/compile.ts";
import { type Diagnostic, formatDiagnostics } from "../../flow/compile/diagnostics.ts";
import { loadBundle } from "../../flow/ir-load.ts";
import { lockfilePathOf, readLockfiles } from "../../flow/lock-file.ts";
import { readTextFile } from "../../tools/files.ts";
import type { Cli } from "../cli.ts";

/**
 * Compiles a flow file or loads its IR. The lock is the one named, else the one beside the file, else `lockfiles`.
 * A provider that none of them covers is locked on the spot.
 */
export async function readFlow(
  path: string,
  { lockfile: named, ...options }: CompileOptions & { lockfile?: string },
): Promise<CompiledFlow & { lockfile?: string }> {
  const lockfile = named ?? [lockfilePathOf(path)].find((beside) => existsSync(beside));
  const lockfiles = lockfile === undefined ? [...(options.lockfiles ?? [])] : await readLockfiles(lockfile);
  const ir = await readIr(path);
  if (ir !== undefined) return { ...loadBundle(ir, path), lockfiles, lockfile, warnings: [] };
  return { ...(await compileFlow(path, { ...options, lockfiles })), lockfile };
}

/** The text of an IR file. A flow may be written in JSON too, and has neither of these keys at its top. */
export async function readIr(path: string): Promise<string | undefined> {
  const text = /\.json$/i.test(path) ? await readTextFile(path) : "";
  return /\.ir\.json$/i.test(path) || /"(irVersion|pointlockBundle)"\s*:/.test(text) ? text : undefined;
}

export function showWarnings({ output }: Cli, warnings: readonly Diagnostic[]): void {
  if (warnings.length > 0) output.note(...formatDiagnostics(warnings).split("\n"), "");
}
