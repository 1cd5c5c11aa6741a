import { hash as digest } from "node:crypto";
import { KeelsonError } from "../log/errors.ts";
import { rewriting } from "./rewriting.ts";
import type { Store } from "./store.ts";

const LARGE_BYTES = 256 * 1024;
// JSON text never holds a raw control character, so a reference cannot be confused with a value.
const MARK = "\u0001";

type Keep = (hash: string, bytes: Uint8Array) => void;

/** The same store, with each JSON value above 256 KiB kept once, as a blob. Readers get the original text back. */
export function withLargeValues(store: Store): Store {
  const restore = async (stored: string): Promise<string> => {
    const parts = stored.split(MARK);
    for (let at = 1; at < parts.length; at += 2) {
      parts[at] = await restore(Buffer.from(await readBlob(store, String(parts[at]))).toString());
    }
    return parts.join("");
  };
  return rewriting(store, {
    skipsSummaries: true,
    ignores: (text) => !isLarge(text),
    write: (text, keep) => (isLarge(text) ? extract(text, keep) : text),
    read: (stored) => (stored.includes(MARK) ? restore(stored) : stored),
  });
}

export async function readBlob(store: Store, hash: string): Promise<Uint8Array> {
  const bytes = await store.blob(hash);
  if (bytes) return bytes;
  throw new KeelsonError("store_corrupt", {
    message: `The store has lost the blob ${hash}.`,
    hint: "Restore the store from a backup.",
  });
}

function isLarge(text: string): boolean {
  return text.length > LARGE_BYTES / 3 && Buffer.byteLength(text) > LARGE_BYTES;
}

/** Replaces the innermost large values, so that equal values match whatever surrounds them. */
function extract(json: string, keep: Keep): string {
  const refer = (value: string): string => {
    if (!isLarge(value)) return value;
    const hash = digest("sha256", value);
    keep(hash, Buffer.from(value));
    return MARK + hash + MARK;
  };
  const outer: string[] = [];
  let inner = "";
  let copied = 0;
  const structure = /["[\]{}]/g;
  for (let token = structure.exec(json); token; token = structure.exec(json)) {
    const start = token.index;
    const end = token[0] === '"' ? endOfString(json, start) : start + 1;
    inner += json.slice(copied, start);
    if (token[0] === '"') inner += refer(json.slice(start, end));
    else if (token[0] === "[" || token[0] === "{") {
      outer.push(inner);
      inner = token[0];
    } else inner = (outer.pop() ?? "") + refer(inner + token[0]);
    copied = structure.lastIndex = end;
  }
  return inner + json.slice(copied);
}

function endOfString(json: string, start: number): number {
  let at = start + 1;
  while (at < json.length && json[at] !== '"') at += json[at] === "\\" ? 2 : 1;
  return at + 1;
}
