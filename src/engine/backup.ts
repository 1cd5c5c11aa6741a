import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { open, rename, rm } from "node:fs/promises";
import { dirname } from "node:path";
import { KeelsonError } from "../log/errors.ts";
import type { Store } from "../store/store.ts";

/** The copy gets its name only once it is whole and on disk. */
export async function backUp(store: Store, path: string): Promise<void> {
  if (store.backup === undefined) {
    throw new KeelsonError("backup_unsupported", {
      message: "Only a SQLite store can be backed up to a file.",
      hint: "Use pg_dump, which is consistent while runs go on.",
    });
  }
  if (existsSync(path) || !existsSync(dirname(path))) {
    throw new KeelsonError("invalid_backup", {
      message: existsSync(path) ? `${path} already exists.` : `There is no folder ${dirname(path)}.`,
      hint: "Name a new file in a folder that exists. A backup never replaces a file.",
    });
  }
  const partial = `${path}.${randomUUID()}.partial`;
  try {
    await store.backup(partial);
    const file = await open(partial, "r+");
    await file.sync().finally(() => file.close());
    await rename(partial, path);
  } finally {
    await rm(partial, { force: true });
  }
}
