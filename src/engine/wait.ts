import type { News } from "../kernel/feed.ts";
import type { Kernel } from "../kernel/kernel.ts";
import type { RunResult } from "../kernel/vocabulary.ts";
import { hasEnded, needsPerson, PERSON_STATUSES, type RunRow } from "../store/rows.ts";
import { findRun, IMPORTED, isOrphan } from "./find-run.ts";
import { type RunState, readResult, readState } from "./state.ts";
import { runsBelow } from "./tree.ts";

export interface WaitOptions {
  /**
   * "person", the default, waits until the run has ended or needs a person. "parked" also returns when the run waits
   * for a timer or a signal, or for a worker other than this engine.
   */
  until?: "person" | "parked";
  signal?: AbortSignal;
}

/** An owner's death changes nothing in the store, so a run that another process owns is looked at this often. */
export const LOOK_MS = 1000;
/** How long workers get to recover an orphan, before a caller is told what it needs as it stands. */
const RECOVERY_MS = 3000;

export function waitForRest(kernel: Kernel, runId: string, options: WaitOptions): Promise<RunState> {
  let orphanedAtMs: number | undefined;
  const whenUnrecovered = async (run: RunRow): Promise<RunState | undefined> => {
    orphanedAtMs = willMove(kernel, run) ? undefined : (orphanedAtMs ?? kernel.clock.now());
    const isLeft = orphanedAtMs !== undefined && kernel.clock.now() - orphanedAtMs >= RECOVERY_MS;
    const state = isLeft ? await readState(kernel, run) : undefined;
    return state && needsPerson(state.status) ? state : undefined;
  };
  return watchRun(kernel, runId, options.signal, async (run) => {
    if (hasEnded(run.status) || run.route === IMPORTED) return readState(kernel, run);
    if (options.until !== "parked" && run.owner !== null) return whenUnrecovered(run);
    const state = await (options.until === "parked" ? whenParked(kernel, run) : whenAsking(kernel, run));
    // The state took several reads, and it holds only if the run did not move in between.
    const again = state && (await findRun(kernel, runId));
    return again?.epoch === run.epoch && again.status === run.status ? state : undefined;
  });
}

export async function waitForResult(kernel: Kernel, runId: string, signal?: AbortSignal): Promise<RunResult> {
  const changes = kernel.feed.subscribe(runId, "rest", signal);
  try {
    for (let news: News | undefined; ; news = await changes.next()) {
      signal?.throwIfAborted();
      if (news?.result) return JSON.parse(news.result);
      const run = kernel.whenGone(runId) ? undefined : await findRun(kernel, runId);
      if (run && hasEnded(run.status)) return await readResult(kernel, run);
    }
  } finally {
    changes.close();
  }
}

async function watchRun<Result>(
  kernel: Kernel,
  runId: string,
  signal: AbortSignal | undefined,
  look: (run: RunRow) => Promise<Result | undefined>,
): Promise<Result> {
  const changes = kernel.feed.subscribe(runId, "tree", signal);
  let disarm: (() => void) | undefined;
  try {
    for (;;) {
      signal?.throwIfAborted();
      changes.interest = "tree";
      const run = kernel.whenGone(runId) ? undefined : await findRun(kernel, runId);
      const result = run && (await look(run));
      if (result) return result;
      if (!(run && (await waitsForChildren(kernel, run)))) changes.interest = "rest";
      if (run?.owner) disarm = kernel.clock.setTimer(LOOK_MS, changes.wake, "upkeep");
      await changes.next();
      disarm?.();
    }
  } finally {
    disarm?.();
    changes.close();
  }
}

async function waitsForChildren({ store }: Kernel, run: RunRow): Promise<boolean> {
  return run.owner === null && (await store.runs({ parentId: run.id, limit: 1 })).length > 0;
}

async function whenAsking(kernel: Kernel, run: RunRow): Promise<RunState | undefined> {
  if (run.status === "running" || run.status === "queued") return undefined;
  const { store } = kernel;
  const busy = { statuses: ["queued", "running"] as const };
  const moving = await (run.parentId === null
    ? store.runs({ ...busy, rootId: run.id, limit: 1 })
    : runsBelow(store, run, busy));
  if (moving.length > 0) return undefined;
  const parked = [run, ...(await runsBelow(store, run, { statuses: PERSON_STATUSES }))];
  if (parked.some((member) => willMove(kernel, member))) return undefined;
  return parked.some(({ status }) => needsPerson(status)) ? readState(kernel, run) : undefined;
}

async function whenParked(kernel: Kernel, run: RunRow): Promise<RunState | undefined> {
  if (willMove(kernel, run)) return undefined;
  const moving = await kernel.store.runs({ rootId: run.rootId, statuses: ["queued", "running"], limit: 1 });
  if (run.parentId === null && moving.some((member) => willMove(kernel, member))) return undefined;
  const statuses = ["queued", "running", "waiting", ...PERSON_STATUSES] as const;
  const tree = [run, ...(await runsBelow(kernel.store, run, { statuses }))];
  if (tree.some((member) => willMove(kernel, member))) return undefined;
  const timed = tree.filter(({ status }) => status !== "queued");
  const wakeAtMs = timed.reduce((earliest, member) => Math.min(earliest, member.wakeAtMs || Infinity), Infinity);
  return { ...(await readState(kernel, run)), ...(wakeAtMs < Infinity && { wakeAtMs }) };
}

function willMove(kernel: Kernel, run: RunRow): boolean {
  if (run.owner !== null && !isOrphan(run)) return true;
  const isDue = run.owner !== null || (run.wakeAtMs !== null && run.wakeAtMs <= kernel.clock.now());
  return isDue && kernel.dispatcher.mayDrive(run);
}
