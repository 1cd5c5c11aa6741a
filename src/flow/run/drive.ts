// A flow run in this process: its segments, and the waits between them.
import type { Definition } from "../../kernel/definition.ts";
import type { Block } from "../../kernel/detail.ts";
import type { OwnedRun } from "../../kernel/owned-run.ts";
import { KeelsonError } from "../../log/errors.ts";
import { type Alignment, align, isEdit } from "../align/align.ts";
import { toPreview } from "../align/preview.ts";
import type { LockedFlow } from "../lock.ts";
import { isAdjudication } from "./answers.ts";
import { checkStepNames } from "./breakpoints.ts";
import { runsAsChild } from "./child.ts";
import type { FlowOptions } from "./flow.ts";
import { hasLapsed } from "./human.ts";
import { REASONS } from "./interrupt.ts";
import { FlowLog } from "./log.ts";
import { isWrite, openAttempt } from "./outcome.ts";
import { finishEarly, runSegment } from "./segment.ts";
import { forgetProviders } from "./sessions.ts";
import { stepAt } from "./span.ts";
import { storedFlow } from "./stored.ts";
import type { FlowEntry } from "./vocabulary.ts";

/** Only an edit changes a run's flow. After a deploy it goes on under the flow that its log names. */
export async function drive(
  run: OwnedRun<FlowEntry>,
  loaded: LockedFlow,
  options: FlowOptions,
  define: (flow: LockedFlow) => Definition,
): Promise<void> {
  const log = new FlowLog(run);
  const { progress } = log;
  // The process that took an ended run for an edit may have died before it logged that.
  if (progress.finished && !run.segment.edited && !run.segment.forceReexecute?.length) return run.finish([]);
  const recorded =
    progress.rootHash === loaded.root.irHash ? loaded : await storedFlow(run.services.store, progress.rootHash);
  const flow = run.segment.edited ? loaded : recorded;
  // The row follows the log, which takes an edit only once nothing stands against it.
  if (flow !== recorded || run.row.definition !== progress.rootHash || run.segment.source) run.adopt(define(recorded));
  checkStepNames(flow, run.segment);
  let edit = isEdit(run, progress, flow) && !log.isCancelled ? await acceptEdit(log, flow, options) : undefined;
  const current = edit ? flow : recorded;
  const canCancel = (): boolean => log.isCancelled && !hasOpenCall(log, current, options);
  // A write in doubt is looked into again whenever its run is woken, as its fate may be known by now.
  let mustLook = edit !== undefined || (progress.pending !== undefined && isAdjudication(progress.pending.path));
  for (let choices = run.segment; ; choices = {}) {
    if (!mustLook) await waitForAnswer(log, canCancel);
    if (canCancel() && !edit) {
      await forgetProviders(run);
      return finishEarly(log);
    }
    const adopting = edit && { alignment: edit, definition: define(flow) };
    const reason = await runSegment({ log, flow: current, options, choices, edit: adopting });
    if (!reason.startsWith(REASONS.awaitingPrefix)) await waitBlocked(log, reason, canCancel);
    edit = undefined;
    mustLook = false;
  }
}

async function acceptEdit(log: FlowLog, flow: LockedFlow, options: FlowOptions): Promise<Alignment> {
  const { run, progress } = log;

  const alignment = await align({ run, progress, flow, options });
  const preview = toPreview(run.id, alignment);
  if (preview.outcome === "compatible") return alignment;
  if (progress.finished) await run.finish([]);
  throw new KeelsonError(preview.outcome, {
    message: `The edit was not applied. ${preview.summary}`,
    hint: "Preview it again: the run has moved since.",
  });
}

/** A write in doubt or a child run, which a cancel must wait for. */
function hasOpenCall({ progress }: FlowLog, flow: LockedFlow, { providers }: FlowOptions): boolean {
  const span = progress.open.at(-1);
  const attempt = span && openAttempt(span);
  return (
    attempt !== undefined && span !== undefined && (isWrite(stepAt(flow, span.path)) || runsAsChild(providers, attempt))
  );
}

async function waitForAnswer(log: FlowLog, canCancel: () => boolean): Promise<void> {
  const { run } = log;
  const question = log.progress.pending;
  if (!question) return;
  const { requestId, deadlineAtMs } = question.request;
  const lapse = (): void => run.send(run.id, { type: "deadline", request: requestId });
  const disarm = deadlineAtMs === undefined ? undefined : run.alarm(deadlineAtMs + 1, lapse);
  await log.restUntil(() => question.answer !== undefined || hasLapsed(log, question) || canCancel());
  disarm?.();
}

async function waitBlocked(log: FlowLog, reason: string, canCancel: () => boolean): Promise<void> {
  const { run } = log;
  const block = blockOf(reason);
  // A run that is handed back is queued, and whoever took it next would go past this point unasked.
  if (run.stopping && !log.isCancelled) await run.block(block);
  run.memo.blocked = block;
  await log.restUntil(() => log.find("wake") !== undefined || canCancel());
  run.memo.blocked = undefined;
}

function blockOf(reason: string): Block {
  if (reason.startsWith(REASONS.driftPrefix)) {
    return {
      code: "drifted",
      reason,
      hint: "Put the target right, or edit the step's preflight, then resume the run.",
    };
  }
  if (reason.startsWith(REASONS.transportPrefix)) {
    return { code: "transport_lost", reason, hint: "Resume the run once the target can be reached." };
  }
  return { code: reason === REASONS.stop ? "stopped" : "breakpoint", reason, hint: "Resume the run to go on." };
}
