import type { Definition } from "../kernel/definition.ts";
import type { Kernel } from "../kernel/kernel.ts";
import type { Preview } from "../kernel/preview.ts";
import { describeError, isKeelsonError } from "../log/errors.ts";
import { type RunRow, UNFINISHED_STATUSES } from "../store/rows.ts";
import { type PreviewOptions, previewRun } from "./continue.ts";
import { IMPORTED } from "./find-run.ts";
import { eachRun, runsBelow } from "./tree.ts";

const UNFINISHED = { statuses: UNFINISHED_STATUSES };

/**
 * Previews every unfinished run of a definition, and the unfinished runs below them. A run of another version of a
 * workflow counts too: it is stranded unless the engine has that version loaded.
 */
export async function checkRuns(kernel: Kernel, definition: Definition): Promise<Preview[]> {
  const { name, kind, driver } = definition;
  const previews = new Map<string, Preview>();
  kernel.registry.learn(definition);
  for await (const run of eachRun(kernel.store, { ...UNFINISHED, name, kind })) {
    if (run.route === IMPORTED) continue;
    const isOwn = run.key === driver.key;
    previews.set(run.id, isOwn ? await checkEdit(kernel, run, definition) : await check(kernel, run, {}));
    for (const below of await runsBelow(kernel.store, run, UNFINISHED)) {
      if (!previews.has(below.id)) previews.set(below.id, await check(kernel, below, {}));
    }
  }
  return [...previews.values()];
}

/** A definition that is data meets a run in two ways: the run adopts it, or goes on under its stored one beside it. */
async function checkEdit(kernel: Kernel, run: RunRow, definition: Definition): Promise<Preview> {
  const adopting = await check(kernel, run, { definition });
  if (adopting.outcome !== "compatible" || run.definition === definition.driver.hash) return adopting;
  const staying = await check(kernel, run, {});
  return staying.outcome === "compatible" ? adopting : staying;
}

/** Whatever would block the run strands it. */
async function check(kernel: Kernel, run: RunRow, options: PreviewOptions): Promise<Preview> {
  try {
    return await previewRun(kernel, run, options);
  } catch (error) {
    if (!isKeelsonError(error) || /^(store_|engine_closed)/.test(error.code)) throw error;
    return { runId: run.id, outcome: "stranded", summary: describeError(error), steps: [], repeats: [] };
  }
}
