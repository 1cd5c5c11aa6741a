import { mkdir, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { describeError, KeelsonError } from "../log/errors.ts";

/** Writes a file that the user named, and the folders above it. */
export async function writeOut(path: string, content: string | Uint8Array): Promise<void> {
  try {
    await mkdir(dirname(path), { recursive: true });
    await writeFile(path, content);
  } catch (cause) {
    throw new KeelsonError("unwritable_file", {
      message: `Cannot write ${path}: ${describeError(cause)}`,
      hint: "Check the path and its permissions.",
    });
  }
}
