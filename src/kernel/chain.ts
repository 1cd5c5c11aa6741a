import { hash } from "node:crypto";
import { KeelsonError } from "../log/errors.ts";
import type { RunRow, StoredEntry } from "../store/rows.ts";
import type { Store } from "../store/store.ts";

const NO_HASH = "0".repeat(64);
/** A stalled reader holds its page, so each is sized by the entries of the one before. */
const PAGE = { first: 16, most: 2000, characters: 1_000_000 };

/** The entry that follows the hash `previous`. */
export function link(previous: string, runId: string, position: number, text: string): StoredEntry {
  const hashed = `salvor.chain.v1\n${previous}\n${runId}\n${position}\n${text}`;
  // Hashing joins the many pieces that a new text is made of. Keeping the joined one saves the store doing it again.
  return { hash: hash("sha256", hashed), text: hashed.slice(hashed.length - text.length) };
}

/** The entries of a new run. */
export function chain(runId: string, texts: string[]): StoredEntry[] {
  let head = NO_HASH;
  return texts.map((text, position) => {
    const entry = link(head, runId, position, text);
    head = entry.hash;
    return entry;
  });
}

/** The log from a position up to the row's length, a page at a time, each entry checked against the chain. */
export async function* readLog(store: Store, run: RunRow, from = 0): AsyncGenerator<string[]> {
  if (from >= run.length) return;
  let head = NO_HASH;
  for (let position = from, limit = PAGE.first; position < run.length; ) {
    // The first page brings along the entry before it, for its hash.
    const first = position === from && from > 0 ? from - 1 : position;
    const page = await store.entries(run.id, first, Math.min(limit, run.length - first));
    if (first < position) head = page.shift()?.hash ?? "";
    if (page.length === 0) throw broken(run.id, position);
    for (const entry of page) {
      head = link(head, run.id, position, entry.text).hash;
      if (head !== entry.hash) throw broken(run.id, position);
      position++;
    }
    const characters = page.reduce((sum, { text }) => sum + text.length, 0);
    limit = Math.min(limit * 8, PAGE.most, Math.ceil((PAGE.characters * page.length) / characters));
    yield page.map((entry) => entry.text);
  }
  if (head !== run.head) throw broken(run.id, run.length - 1);
}

function broken(runId: string, position: number): KeelsonError {
  return new KeelsonError("chain_broken", {
    message: `The log of run ${runId} was changed or damaged at position ${position}.`,
    hint: "Restore the store from a backup. `keelson verify` lists every run that is affected.",
    details: { runId, position },
  });
}
