import { readDetail } from "../kernel/detail.ts";
import { type Duration, toMs } from "../kernel/duration.ts";
import type { Kernel } from "../kernel/kernel.ts";
import { isHeadEvent } from "../log/agent/events.ts";
import { refuseUnknownKeys } from "../log/settings.ts";
import { hasEnded, type RunRow } from "../store/rows.ts";
import type { Store } from "../store/store.ts";
import { CLAIM_PREFIX, type Claim } from "../workflow/claims.ts";
import { agentVocabulary } from "../workflow/vocabulary.ts";
import { eachRun } from "./tree.ts";

export interface PruneOptions {
  /** A run goes once it and every run in its tree ended longer ago than this. */
  olderThan: Duration;
  /** How long a used cross-run idempotency key holds. Default: for ever, and its run stays with it. */
  expireKeysAfter?: Duration;
  dryRun?: boolean;
}

export interface Pruning {
  /** The ids of the runs that were deleted, or that would be. */
  runs: string[];
  /** Trees that are old enough, but still needed. */
  kept: { runId: string; reason: string }[];
  /** How many blobs went with the runs. A dry run does not count them. */
  blobs?: number;
}

interface Tree {
  runIds: string[];
  isOld: boolean;
  forkedFrom?: string;
  neededBy?: string;
}

const RUNS_PER_COMMIT = 200;

export async function prune(kernel: Kernel, options: PruneOptions): Promise<Pruning> {
  refuseUnknownKeys("invalid_option", "The argument of prune()", options, ["olderThan", "expireKeysAfter", "dryRun"]);
  const { store, clock } = kernel;
  const { olderThan, expireKeysAfter, dryRun } = options;
  const beforeMs = clock.now() - toMs(olderThan);
  const isOld = (run: RunRow): boolean => hasEnded(run.status) && run.updatedAtMs <= beforeMs;
  const treeOf = await readTrees(store, isOld);
  await keepKeyHolders(store, treeOf, expireKeysAfter === undefined ? -Infinity : clock.now() - toMs(expireKeysAfter));
  const trees = [...new Set(treeOf.values())];
  // A fork is newer than its origin, so going backwards passes the need along a whole line of forks.
  for (const { runIds, isOld, neededBy, forkedFrom = "" } of trees.toReversed()) {
    const origin = treeOf.get(forkedFrom);
    if (origin && (!isOld || neededBy)) origin.neededBy ??= `run ${runIds[0]} is a fork of it`;
  }
  const old = trees.filter((tree) => tree.isOld);
  const kept = old.flatMap(({ runIds, neededBy }) =>
    neededBy ? [{ runId: String(runIds[0]), reason: neededBy }] : [],
  );
  const doomed = old.filter((tree) => !tree.neededBy).reverse();
  if (dryRun) return { runs: doomed.flatMap(({ runIds }) => runIds), kept };
  return { ...(await remove(store, doomed, isOld)), kept };
}

/** By the id of each of their runs. */
async function readTrees(store: Store, isOld: (run: RunRow) => boolean): Promise<Map<string, Tree>> {
  const treeOf = new Map<string, Tree>();
  for await (const run of eachRun(store)) {
    const tree = treeOf.get(run.rootId) ?? { runIds: [], isOld: true, forkedFrom: await originOf(store, run) };
    tree.runIds.push(run.id);
    tree.isOld &&= isOld(run);
    treeOf.set(run.id, tree);
  }
  return treeOf;
}

async function originOf(store: Store, run: RunRow): Promise<string | undefined> {
  if (run.vocabulary !== agentVocabulary.name || readDetail(run).memo.lineage === undefined) return undefined;
  const [head] = await store.entries(run.id, 0, 1);
  const event = head && agentVocabulary.decode(head.text).event;
  return event && isHeadEvent(event) ? event.payload.forked_from?.run_id : undefined;
}

async function keepKeyHolders(store: Store, treeOf: Map<string, Tree>, expiredAtMs: number): Promise<void> {
  for (let after: string | undefined = ""; after !== undefined; ) {
    const page = await store.records(CLAIM_PREFIX, { after, limit: 1000 });
    for (const { value } of page) {
      const { runId, settled }: Claim = JSON.parse(value);
      const tree = treeOf.get(runId);
      if (tree && settled === undefined) tree.neededBy ??= `run ${runId} holds the key of a write in doubt`;
      if (tree && settled && settled.atMs > expiredAtMs) tree.neededBy ??= `run ${runId} holds an idempotency key`;
    }
    after = page.at(-1)?.key;
  }
}

/** Whole trees at a time, in commits short enough to let live runs in between. */
async function remove(store: Store, trees: Tree[], isOld: (run: RunRow) => boolean): Promise<Omit<Pruning, "kept">> {
  const removed: string[][] = [];
  let blobs = 0;
  for (let next = 0; next < trees.length; ) {
    const batch = new Map<string, string[]>();
    for (let size = 0; size < RUNS_PER_COMMIT && next < trees.length; next++) {
      const { runIds } = trees[next] as Tree;
      batch.set(String(runIds[0]), runIds);
      size += runIds.length;
    }
    // A flow that had ended may have been resumed since the scan.
    const roots = await store.runs({ ids: [...batch.keys()], limit: batch.size });
    const runIds = roots.filter(isOld).flatMap(({ id }) => batch.get(id) ?? []);
    blobs += (await store.remove(runIds)).blobs;
    removed.push(runIds);
    await new Promise(setImmediate);
  }
  return { runs: removed.flat(), blobs };
}
