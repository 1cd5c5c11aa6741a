import type { Definition } from "../kernel/definition.ts";
import type { Preview } from "../kernel/preview.ts";
import { asDeployed, unfinishedChildren } from "../kernel/recovery.ts";
import type { Services } from "../kernel/services.ts";
import { describeError, isKeelsonError } from "../log/errors.ts";
import { type RunRow, UNFINISHED_STATUSES } from "../store/rows.ts";
import { expectDefinition } from "../workflow/context.ts";
import { type PreviewOptions, previewRun } from "./continue.ts";
import { IMPORTED } from "./find-run.ts";
import { eachRun } from "./tree.ts";

/**
 * Previews every unfinished run of a definition, and the unfinished runs below them. A run of another version of a
 * workflow counts too: it is stranded unless the engine has that version loaded.
 */
export async function checkRuns(kernel: Services, definition: Definition): Promise<Preview[]> {
  const { name, kind, driver } = expectDefinition(definition);
  const services = asDeployed(kernel, definition);
  const previews = new Map<string, Preview>();
  const checkTree = async (run: RunRow): Promise<void> => {
    if (previews.has(run.id)) return;
    // A child gets its definition from its parent, whatever else has that name.
    const isGiven = run.key === driver.key && run.parentId === null;
    previews.set(run.id, await (isGiven ? checkEdit(services, run, definition) : check(services, run, {})));
    for (const child of await unfinishedChildren(services.store, run.id)) await checkTree(child);
  };
  for await (const run of eachRun(services.store, { statuses: UNFINISHED_STATUSES, name, kind })) {
    if (run.route !== IMPORTED) await checkTree(run);
  }
  return [...previews.values()];
}

/** A definition that is data meets a run in two ways: the run adopts it, or goes on under its stored one beside it. */
async function checkEdit(services: Services, run: RunRow, definition: Definition): Promise<Preview> {
  const adopting = await check(services, run, { definition });
  if (adopting.outcome !== "compatible" || run.definition === definition.driver.hash) return adopting;
  const staying = await check(services, run, {});
  return staying.outcome === "compatible" ? adopting : staying;
}

/** Whatever would block the run strands it. */
async function check(services: Services, run: RunRow, options: PreviewOptions): Promise<Preview> {
  try {
    return await previewRun(services, run, options);
  } catch (error) {
    if (!isKeelsonError(error) || /^(store_|engine_closed)/.test(error.code)) throw error;
    const summary = describeError(error).replace(/\n\s*/g, " ");
    return { runId: run.id, outcome: "stranded", summary, steps: [], repeats: [] };
  }
}
