import { KeelsonError } from "../../log/errors.ts";
import type { Store } from "../../store/store.ts";
import type { LockedFlow } from "../lock.ts";

/** An engine or a store. */
export type Blobs = Pick<Store, "blob">;

export function flowDocument({ root, subflows, lockfiles }: LockedFlow): { hash: string; text: string } {
  return { hash: root.irHash, text: JSON.stringify({ root, subflows, lockfiles }) };
}

/** The compiled flow that is stored with a run, so that it can be carried on without its files. */
export async function storedFlow(blobs: Blobs, irHash: string): Promise<LockedFlow> {
  const bytes = await blobs.blob(irHash);
  if (bytes) return JSON.parse(Buffer.from(bytes).toString());
  throw new KeelsonError("unknown_definition", {
    message: `The store holds no flow with the hash ${irHash}.`,
    hint: "A run that was imported has only its log. Use the store in which it ran.",
  });
}
