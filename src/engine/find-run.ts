import { closedError, type Kernel } from "../kernel/kernel.ts";
import { isProvablyDead } from "../kernel/owner.ts";
import { KeelsonError } from "../log/errors.ts";
import type { RunRow } from "../store/rows.ts";

/** The route of an imported run. No definition has it, so nothing drives the run. */
export const IMPORTED = "imported";

export async function findRun(kernel: Kernel, runId: string): Promise<RunRow> {
  if (kernel.closed) throw closedError();
  const run = await kernel.store.run(runId);
  if (run) return run;
  throw new KeelsonError("unknown_run", {
    message: `The store has no run ${JSON.stringify(runId)}.`,
    hint: "`keelson list` shows the runs that it has. Check that this is the right store.",
    details: { runId },
  });
}

/** Its owner went away without giving it back. */
export function isOrphan({ owner, leaseLapsed }: RunRow): boolean {
  return owner !== null && (leaseLapsed || isProvablyDead(owner));
}

/** A run that is about to be moved on. An orphan is first taken from its owner, so that its row tells the truth. */
export async function findMovableRun(kernel: Kernel, runId: string): Promise<RunRow> {
  const run = await findRun(kernel, runId);
  refuseImported(run);
  if (kernel.whenGone(runId) || !isOrphan(run)) return run;
  await kernel.tidy(run);
  return findRun(kernel, runId);
}

export function refuseImported({ id, route }: RunRow): void {
  if (route !== IMPORTED) return;
  throw new KeelsonError("imported_run", {
    message: `Run ${id} was imported, so it can be read but not moved on.`,
    hint: "Act on it in the store that it came from. `keelson copy` moves a whole store with its live runs.",
    details: { runId: id },
  });
}

export function runEnded({ id, status }: RunRow, hint = "Start a new run, or fork this one."): KeelsonError {
  return new KeelsonError("run_ended", {
    message: `Run ${id} has already ended: it is ${status}.`,
    hint,
    details: { runId: id, status },
  });
}
