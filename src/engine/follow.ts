import { readLog } from "../kernel/chain.ts";
import type { News } from "../kernel/feed.ts";
import type { Kernel } from "../kernel/kernel.ts";
import type { Append } from "../store/changes.ts";
import { hasEnded } from "../store/rows.ts";
import { findRun, IMPORTED, isOrphan } from "./find-run.ts";
import { type RunState, readState } from "./state.ts";

/** A stretch of the log as it is stored, or the state that all entries so far lead to. */
type Update = { position: number; texts: string[] } | { state: RunState };

/** The log as it is now, a page at a time. Nothing is decoded. */
export async function* readPages(kernel: Kernel, runId: string, from: number): AsyncGenerator<string[]> {
  for await (const page of readLog(kernel.store, await findRun(kernel, runId), from)) {
    yield page;
    // SQLite answers at once, so a long log would keep commits and other requests waiting.
    await new Promise(setImmediate);
  }
}

/**
 * New entries, and the state whenever the status or the requests change, until the run ends or the signal aborts.
 * Without `from` it gives states alone. A reader that keeps up gets this process's commits without a query. One that
 * falls behind holds nothing, and reads from the store once it asks again.
 */
export async function* followRun(
  kernel: Kernel,
  runId: string,
  { from, signal }: { from?: number; signal: AbortSignal },
): AsyncGenerator<Update> {
  const changes = kernel.feed.subscribe(runId, "log", signal);
  // An owner that dies announces nothing.
  const timer = setInterval(changes.wake, kernel.leaseMs).unref();
  let position = from ?? Number.POSITIVE_INFINITY;
  let [length, rowMark, stateMark, hasChildren] = [0, "", "", false];
  try {
    for (let news: News | undefined; !signal.aborted; news = await changes.next()) {
      const { append, row } = news ?? {};
      if (append?.from === length) {
        length += append.entries.length;
        if (position === append.from && length > position) {
          yield { position, texts: append.entries.map(({ text }) => text) };
          position = length;
        }
        if (position >= length && onlyExtendsLog(append)) continue;
      }
      // A longer log shows that a polled row is newer than any seen here, and that its owner lives.
      const grown = row && row.length > length ? row : undefined;
      const run = grown ?? (await findRun(kernel, runId));
      length = run.length;
      for await (const texts of readLog(kernel.store, run, position)) {
        yield { position, texts };
        position += texts.length;
      }
      const isLeft = !grown && run.owner !== kernel.owner && isOrphan(run);
      const mark = JSON.stringify([run.status, run.epoch, run.requestIds, isLeft]);
      if (!hasChildren && (mark !== rowMark || !news || append?.create)) {
        hasChildren = (await kernel.store.runs({ parentId: runId, limit: 1 })).length > 0;
        if (hasChildren) changes.interest = "all";
      }
      if (mark !== rowMark || hasChildren) {
        const state = await readState(kernel, run);
        if (markOf(state) !== stateMark) yield { state };
        [rowMark, stateMark] = [mark, markOf(state)];
      }
      if (hasEnded(run.status) || run.route === IMPORTED) return;
    }
  } finally {
    clearInterval(timer);
    changes.close();
  }
}

function onlyExtendsLog({ summary, release, create }: Append): boolean {
  return !summary && !release && !create;
}

function markOf({ status, reason, requests }: RunState): string {
  return JSON.stringify([status, reason, requests.map(({ id }) => id)]);
}
