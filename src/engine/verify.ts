import { readDetail } from "../kernel/detail.ts";
import type { Kernel } from "../kernel/kernel.ts";
import type { Summary } from "../kernel/vocabulary.ts";
import { describeError, isKeelsonError } from "../log/errors.ts";
import { readBlob } from "../store/large-values.ts";
import { hasEnded, type RunRow } from "../store/rows.ts";
import type { Store } from "../store/store.ts";
import { IMPORTED } from "./find-run.ts";
import { eachRun } from "./tree.ts";
import { refold } from "./vocabularies.ts";

export interface Verification {
  runs: number;
  events: number;
  problems: { runId: string; code: string; message: string; repaired?: true }[];
}

/** Checks every run's chain, blobs and summary. `repair` rebuilds a wrong summary from its log. */
export async function verifyStore(kernel: Kernel, repair: boolean): Promise<Verification> {
  const report: Verification = { runs: 0, events: 0, problems: [] };
  for await (const run of eachRun(kernel.store)) {
    report.runs++;
    report.events += run.length;
    const problem = await findProblem(kernel.store, run);
    if (problem === undefined) continue;
    const mayRepair = repair && problem.code === "stale_summary";
    if (mayRepair) await kernel.tidy(run, true);
    report.problems.push({ runId: run.id, ...problem, ...(mayRepair && { repaired: true }) });
  }
  return report;
}

async function findProblem(store: Store, run: RunRow): Promise<{ code: string; message: string } | undefined> {
  try {
    const folded = (await refold(store, run)).summary(false);
    for (const hash of await store.blobsOf(run.id)) await readBlob(store, hash);
    const field = staleField(run, folded);
    return (
      field && { code: "stale_summary", message: `The ${field} in the summary of run ${run.id} is not its log's.` }
    );
  } catch (error) {
    if (isKeelsonError(error) && /^(store_(?!corrupt)|engine_|codec_)/.test(error.code)) throw error;
    return { code: isKeelsonError(error) ? error.code : "malformed_log", message: describeError(error) };
  }
}

function staleField(run: RunRow, folded: Summary): "status" | "spend" | "list of requests" | undefined {
  if (run.owner !== null || run.route === IMPORTED) return undefined;
  // Mail and a block are known only to the row.
  const isOwnStatus = run.status === "queued" || run.epoch === 0 || readDetail(run).memo.blocked !== undefined;
  const mayDiffer = isOwnStatus && !hasEnded(run.status) && !hasEnded(folded.status);
  if (run.status !== folded.status && !mayDiffer) return "status";
  if (run.tokens !== folded.tokens || Math.abs(run.costUsd - folded.costUsd) > 1e-9) return "spend";
  const open = folded.requests.map(({ id }) => id);
  const isWhole = mayDiffer || open.length === run.requestIds.length;
  return isWhole && run.requestIds.every((id) => open.includes(id)) ? undefined : "list of requests";
}
