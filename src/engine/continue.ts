import type { Definition } from "../kernel/definition.ts";
import type { Kernel } from "../kernel/kernel.ts";
import type { Preview } from "../kernel/preview.ts";
import { asDeployed, findDefinition, missingDefinition } from "../kernel/recovery.ts";
import { RunView, readHistory, type Segment } from "../kernel/run-view.ts";
import { checkSupervision, type Services } from "../kernel/services.ts";
import { KeelsonError } from "../log/errors.ts";
import { refuseUnknownKeys } from "../log/settings.ts";
import { hasEnded, type RunRow } from "../store/rows.ts";
import { expectDefinition } from "../workflow/context.ts";
import { findMovableRun, findRun, refuseImported, runEnded } from "./find-run.ts";
import { answer, post } from "./steer.ts";
import { runsBelow } from "./tree.ts";

export interface PreviewOptions extends Omit<Segment, "edited" | "chosen" | "findsChildren"> {
  /** An edited definition, to carry the run on with. */
  definition?: Definition;
}

export interface ContinueOptions extends PreviewOptions {
  /** Stored once the edit is accepted, and before the run moves. */
  answer?: { request: string; value: unknown; actor?: string };
}

const WAYS_PAST: Record<string, string> = {
  workflow: ", guard it with ctx.patched(name), or fork the run",
  flow: ", or start a new run",
};
const OPTIONS = [
  "definition",
  "source",
  "answer",
  "supervise",
  "stopAt",
  "stopAfter",
  "allowMutatingReexec",
  "forceReexecute",
];

export async function previewRun(services: Services, run: RunRow, options: PreviewOptions): Promise<Preview> {
  const segment = segmentOf(options);
  refuseImported(run);
  const definition = await definitionFor(services, run, options);
  const history = await readHistory(services.store, run, definition.driver.vocabulary);
  return definition.driver.preview(
    new RunView(segment.edited ? asDeployed(services, definition) : services, run, history, segment),
  );
}

/** Resolves once the run is under way. A refusal changes nothing. */
export async function continueRun(kernel: Kernel, runId: string, options: ContinueOptions): Promise<void> {
  const segment = segmentOf(options);
  const hasChoices = Object.values(segment).some((choice) => (Array.isArray(choice) ? choice.length > 0 : choice));
  const isEdit = Boolean(segment.edited || segment.forceReexecute?.length);
  const stored = await findRun(kernel, runId);
  if (isEdit) {
    if (hasEnded(stored.status)) refuseReopening(stored);
    refuseUnlessCompatible(stored, await previewRun(kernel, stored, options));
  }
  if (hasChoices && kernel.recover === false) {
    throw new KeelsonError("invalid_option", {
      message: "This engine was opened with recover: false, so it cannot carry a run on itself.",
      hint: 'Open it with recover: "started".',
    });
  }
  const moveOn = async (): Promise<void> => {
    const before = await findMovableRun(kernel, runId);
    if (hasChoices && before.owner !== null) throw busy(before);
    if (options.answer) await answer(kernel, runId, { ...options.answer, requestId: options.answer.request });
    if (hasEnded(before.status) && !isEdit) return;
    const run = await findRun(kernel, runId);
    if (hasChoices) await takeOver(kernel, run, await definitionFor(kernel, run, options), segment);
    else await wakeUp(kernel, run);
    await wakeBlockedChildren(kernel, run);
  };
  await (hasChoices ? kernel.reserve(runId, moveOn) : moveOn());
  kernel.include(stored.rootId);
}

function segmentOf(options: ContinueOptions): Segment {
  refuseUnknownKeys("invalid_option", "The argument of continue() or preview()", options, OPTIONS);
  const { definition, answer: _answer, ...choices } = options;
  checkSupervision(choices.supervise);
  return { ...choices, edited: definition !== undefined };
}

async function definitionFor(services: Services, run: RunRow, options: PreviewOptions): Promise<Definition> {
  const definition = options.definition ? expectDefinition(options.definition) : await findDefinition(services, run);
  if (definition === undefined) throw missingDefinition(run);
  if (definition.kind === run.kind) return definition;
  throw new KeelsonError("invalid_definition", {
    message: `Run ${run.id} is of the ${run.kind} "${run.name}", and cannot go on as the ${definition.kind} "${definition.name}".`,
    hint: `Give an edited version of that ${run.kind}.`,
  });
}

async function wakeUp(kernel: Kernel, run: RunRow): Promise<void> {
  const isHere = kernel.recover !== false && run.queue === null && run.owner === null && run.epoch > 0;
  const definition = isHere ? await findDefinition(kernel, run) : undefined;
  if (definition) await kernel.take(run, {}, { definition, segment: { chosen: true } });
  else if (run.status === "blocked") await post(kernel, run, { type: "wake" });
}

async function wakeBlockedChildren(kernel: Kernel, run: RunRow): Promise<void> {
  const blocked = await runsBelow(kernel.store, run, { statuses: ["blocked"] });
  await Promise.all(blocked.map((child) => post(kernel, child, { type: "wake" })));
}

async function takeOver(kernel: Kernel, run: RunRow, definition: Definition, segment: Segment): Promise<void> {
  const { concurrency, perKey } = kernel.queues[run.queue ?? ""] ?? {};
  const terms = { reopen: hasEnded(run.status), ...(run.queue !== null && { limits: { concurrency, perKey } }) };
  if (segment.edited) kernel.load(definition);
  kernel.registry.bind(run.id, definition);
  const refusal = await kernel.take(run, terms, { definition, segment: { ...segment, chosen: true } });
  if (refusal === "ended") throw runEnded(await findRun(kernel, run.id));
  if (refusal) throw busy(run, refusal === "full" ? `its queue ${run.queue} is full` : undefined);
}

function busy(run: RunRow, why = "another process is running it"): KeelsonError {
  return new KeelsonError("run_busy", {
    message: `Run ${run.id} cannot be taken over now: ${why}.`,
    hint: "Try again once it has parked, or stop that process.",
    details: { runId: run.id },
  });
}

function refuseReopening(run: RunRow): void {
  if (run.vocabulary !== "flow" || run.status === "cancelled" || run.status === "abandoned") throw runEnded(run);
  if (run.parentId !== null) throw runEnded(run, `Its parent has its result. Fork the parent, run ${run.parentId}.`);
}

function refuseUnlessCompatible({ kind }: RunRow, preview: Preview): void {
  if (preview.outcome === "compatible") return;
  const consents = [...new Set(preview.repeats.filter(({ allowed }) => !allowed).map(({ consent }) => consent))];
  throw new KeelsonError(preview.outcome, {
    message: `Run ${preview.runId} was not resumed. ${preview.summary}`,
    hint:
      preview.outcome === "needs_consent"
        ? `Nothing was changed. To send them again, name each with --allow-mutating-reexec: ${consents.join(", ")}.`
        : `Nothing was changed. Undo that part of the edit${WAYS_PAST[kind] ?? ", or fork the run"}.`,
    details: { preview },
  });
}
