import { readFile } from "node:fs/promises";
import { describeError, KeelsonError } from "../log/errors.ts";

/** A file that a person wrote, as text. A UTF-8 byte order mark is dropped. */
export async function readTextFile(path: string): Promise<string> {
  const bytes = await readFile(path).catch((cause: unknown) => {
    throw new KeelsonError("unreadable_file", {
      message: `Cannot read ${path}: ${describeError(cause)}`,
      hint: "Check the path and its permissions.",
    });
  });
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw new KeelsonError("unreadable_file", {
      message: `${path} is not UTF-8 text.`,
      hint: "Save it with the UTF-8 encoding.",
    });
  }
}
