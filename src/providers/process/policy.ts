import { access, constants, realpath, stat } from "node:fs/promises";
import { basename, delimiter, isAbsolute, relative, resolve, sep } from "node:path";
import { KeelsonError } from "../../log/errors.ts";

/** Where a command is: a bare name is looked up on this process's PATH, and a path is taken from `directory`. */
export async function findExecutable(command: string, directory: string): Promise<string | undefined> {
  const folders =
    basename(command) === command ? (process.env.PATH ?? "").split(delimiter).filter(isAbsolute) : [directory];
  for (const folder of folders) {
    const path = resolve(folder, command);
    try {
      await access(path, constants.X_OK);
      if ((await stat(path)).isFile()) return path;
    } catch {
      // Not in this folder.
    }
  }
  return undefined;
}

/** Compares real paths, so that a file of the same name elsewhere is not allowed and a link to an allowed one is. */
export async function allowedExecutable(command: string, cwd: string, allowExec: readonly string[]): Promise<string> {
  const path = await findExecutable(command, cwd);
  if (path === undefined)
    throw new KeelsonError("executable_not_found", {
      message: `There is no executable ${JSON.stringify(command)}.`,
      hint: "The first item of argv is the program alone, as a name on PATH or a path; no shell reads it.",
    });
  const real = await realpath(path);
  for (const entry of allowExec) {
    const allowed = await findExecutable(entry, process.cwd());
    if (allowed !== undefined && (await realpath(allowed)) === real) return path;
  }
  throw new KeelsonError("executable_not_allowed", {
    message: `The executable ${path} is not allowed.`,
    hint: `Allow it with --allow-exec ${path}, or add it to allowExec in the provider settings.`,
  });
}

export async function allowedDirectory(cwd: string, root: string): Promise<string> {
  const [realRoot, real] = await Promise.all([realpath(root), realpath(resolve(root, cwd))]).catch((cause: unknown) => {
    throw new KeelsonError("bind_arguments_invalid", {
      message: `The cwd ${JSON.stringify(cwd)} cannot be used`,
      cause,
    });
  });
  const within = relative(realRoot, real);
  if (within.split(sep)[0] !== ".." && !isAbsolute(within)) return real;
  throw new KeelsonError("cwd_not_allowed", {
    message: `The directory ${real} is outside ${realRoot}.`,
    hint: "Use a directory under it, or change process.root in the provider settings.",
  });
}

/** These make an allowed program load other code. */
export function refuseLoaderVariables(env: Record<string, unknown>): void {
  const name = Object.keys(env).find((key) => /^(LD_|DYLD_)/.test(key));
  if (name === undefined) return;
  throw new KeelsonError("env_not_allowed", {
    message: `A flow cannot set ${name}.`,
    hint: "Set it in process.env in the provider settings.",
  });
}
