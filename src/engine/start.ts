import { type Budget, toLimits } from "../agent/budget.ts";
import type { Definition } from "../kernel/definition.ts";
import { readDetail } from "../kernel/detail.ts";
import { closedError, type Kernel } from "../kernel/kernel.ts";
import { checkLabels, checkName, documentBlobs, newRun } from "../kernel/new-run.ts";
import { uuidV7 } from "../kernel/random.ts";
import type { Segment } from "../kernel/run-view.ts";
import { checkSupervision } from "../kernel/services.ts";
import { activeSpan } from "../kernel/tracing.ts";
import { KeelsonError } from "../log/errors.ts";
import type { JsonObject } from "../log/json/value.ts";
import { refuseUnknownKeys } from "../log/settings.ts";
import { nearest } from "../log/suggest.ts";
import { toWire } from "../log/value-codec.ts";
import type { NewRun, RunRow } from "../store/rows.ts";
import { findRun } from "./find-run.ts";

export interface StartOptions extends Pick<Segment, "supervise" | "stopAt" | "stopAfter"> {
  /** Makes `start` idempotent: the same id, definition and input give the same run. */
  id?: string;
  labels?: Record<string, string>;
  /** The name of one of the engine's queues, and the key that its `perKey` limit counts. */
  queue?: string;
  queueKey?: string;
  /** A hard limit on the model calls of this run and all below it. */
  budget?: Budget;
  /** Where the definition was loaded from, for whoever resumes the run. */
  source?: JsonObject;
}

const OPTIONS = ["id", "labels", "queue", "queueKey", "budget", "source", "supervise", "stopAt", "stopAfter"];

/** Returns the run's id. */
export async function startRun(
  kernel: Kernel,
  definition: Definition,
  input: unknown,
  options: StartOptions,
): Promise<string> {
  if (kernel.closed) throw closedError();
  const run = planRun(kernel, definition, input, options);
  const { supervise, stopAt, stopAfter } = options;
  kernel.load(definition);
  const wasBound = kernel.registry.boundTo(run.id) !== undefined;
  if (!wasBound) kernel.registry.bind(run.id, definition);
  const mayRunNow = kernel.recover !== false && run.queue === null;
  const purpose = mayRunNow ? { definition, segment: { supervise, stopAt, stopAfter } } : undefined;
  const refusal = await kernel.create(run, { blobs: documentBlobs(definition, run.id) }, purpose);
  if (refusal && !wasBound) kernel.registry.unbind(run.id);
  if (refusal) expectSame(await findRun(kernel, run.id), run);
  kernel.include(run.id);
  return run.id;
}

/** Checks everything, and stores nothing. */
export function planRun(kernel: Kernel, definition: Definition, input: unknown, options: StartOptions): NewRun {
  refuseUnknownKeys("invalid_option", "The third argument of start()", options, OPTIONS);
  const atMs = kernel.clock.now();
  const { id = uuidV7(atMs, kernel.random), labels, queue, queueKey, budget, source, supervise } = options;
  checkName("the id of a run", id);
  if (labels) checkLabels(labels);
  checkSupervision(supervise);
  checkQueueing(kernel, options);
  if ((options.stopAt ?? options.stopAfter) !== undefined && (queue !== undefined || kernel.recover === false)) {
    throw new KeelsonError("invalid_option", {
      message: "A breakpoint holds only in the process that sets it, and this run would be left to another.",
      hint: "Start it outside a queue, on an engine that drives runs.",
    });
  }
  if (budget) toLimits(budget);
  const settings: JsonObject = {
    ...(source !== undefined && { source }),
    ...(supervise && { supervise }),
    ...(budget && { budget: { ...budget } }),
  };
  const memo = { settings: Object.keys(settings).length > 0 ? settings : undefined, span: activeSpan() };
  return newRun(definition, {
    id,
    input: toWire(input),
    atMs,
    labels: { ...labels },
    queue,
    queueKey,
    memo,
    segment: options,
  });
}

function checkQueueing({ queues, recover }: Kernel, { queue, queueKey }: StartOptions): void {
  if (queueKey !== undefined) checkName("a queue key", queueKey);
  if (queue === undefined && queueKey === undefined) return;
  if (queue !== undefined) checkName("the name of a queue", queue);
  // An engine that only starts runs may leave the limits to its workers.
  if (queue !== undefined && (Object.hasOwn(queues, queue) || recover === false)) return;
  const meant = queue && nearest(queue, Object.keys(queues));
  throw new KeelsonError("invalid_queue", {
    message: queue === undefined ? "A queue key needs a queue." : `This engine has no queue "${queue}".`,
    hint: meant ? `Did you mean "${meant}"?` : "Declare it: open({ queues: { name: { concurrency: 4 } } }).",
  });
}

/** Definitions are compared by name, so that starting again after a deploy still finds the run. */
function expectSame(stored: RunRow, wanted: NewRun): void {
  const isSameInput = readDetail(stored).memo.inputHash === readDetail(wanted).memo.inputHash;
  if (stored.key === wanted.key && isSameInput) return;
  const difference = stored.key === wanted.key ? "other input" : `another definition (${stored.kind} ${stored.name})`;
  throw new KeelsonError("run_exists", {
    message: `Run ${stored.id} already exists, with ${difference}.`,
    hint: "Choose another id, or resume that run.",
    details: { runId: stored.id },
  });
}
