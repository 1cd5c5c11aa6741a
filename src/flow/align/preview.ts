import { readMail } from "../../kernel/mail.ts";
import type { Preview, PreviewStep } from "../../kernel/preview.ts";
import type { RunView } from "../../kernel/run-view.ts";
import { instanceOf } from "../../log/flow/run-path.ts";
import type { LockedFlow } from "../lock.ts";
import { checkStepNames } from "../run/breakpoints.ts";
import type { FlowOptions } from "../run/flow.ts";
import { progressOf, responseTo } from "../run/log.ts";
import { storedFlow } from "../run/stored.ts";
import { type FlowEntry, toFlowEvent } from "../run/vocabulary.ts";
import { type Alignment, align } from "./align.ts";
import type { Visit } from "./visit.ts";

/** Opens no provider and stores nothing. */
export async function previewFlow(run: RunView<FlowEntry>, loaded: LockedFlow, options: FlowOptions): Promise<Preview> {
  const { store } = run.services;
  const progress = progressOf(run);
  const flow = run.segment.edited ? loaded : await storedFlow(store, progress.rootHash);
  checkStepNames(flow, run.segment);

  // A resume begins by logging the answers that are waiting in the mailbox.
  for (const mail of (await store.mail(run.id)).map(readMail)) {
    const event = mail.type === "answer" && responseTo(progress.pending, mail);
    if (event) progress.apply(toFlowEvent(run.id, { position: run.history.length, atMs: mail.atMs, event }));
  }
  return toPreview(run.id, await align({ run, progress, flow, options }));
}

export function toPreview(runId: string, alignment: Alignment): Preview {
  const { report, visits, orphans, risks, haltedAt, refusal } = alignment;
  const unvisited = report.entries.slice(visits.length).filter((entry) => entry.class === "new");
  const steps: PreviewStep[] = [
    ...visits.map((visit, index) => ({
      place: placeOf(visit.instance),
      fate: fateOf(visit),
      reason: visit === haltedAt ? haltReason(visit) : report.entries[index]?.reason,
    })),
    ...unvisited.map(({ runPath, reason }) => ({ place: placeOf(instanceOf(runPath)), fate: "new" as const, reason })),
    ...orphans.map(({ instance }) => ({ place: placeOf(instance), fate: "dropped" as const })),
  ];
  const repeats = risks.map(({ instance, write, reason, stepId, allowed }) => ({
    place: placeOf(instance),
    write,
    reason,
    consent: stepId,
    allowed,
  }));
  const lacksConsent = repeats.some(({ allowed }) => !allowed);
  const resumeAt = report.resumePoint && placeOf(instanceOf(report.resumePoint));
  return JSON.parse(
    JSON.stringify({
      runId,
      outcome: refusal ? "stranded" : lacksConsent ? "needs_consent" : "compatible",
      summary: refusal ?? summaryOf(alignment, steps, resumeAt),
      steps,
      resumeAt,
      repeats,
      details: report,
    }),
  );
}

/** Every instance begins with the flow's name. */
export function placeOf(instance: string): string {
  return instance.slice(instance.indexOf("/") + 1);
}

function fateOf({ isKept, span, rejudged }: Visit): PreviewStep["fate"] {
  if (isKept) return rejudged ? "rejudged" : "kept";
  return span ? "rerun" : "new";
}

function haltReason({ step, reason }: Visit): string {
  const advice = `its fail stands; --force-reexecute ${step.stepId} runs it again`;
  return reason ? `${reason}; ${advice}` : advice;
}

function summaryOf({ risks, haltedAt }: Alignment, steps: PreviewStep[], resumeAt: string | undefined): string {
  const unnamed = [...new Set(risks.filter(({ allowed }) => !allowed).map(({ stepId }) => stepId))];
  if (unnamed.length > 0) return `The edit could repeat what ${unnamed.join(", ")} already sent.`;
  const words = { kept: "kept", rejudged: "judged again", rerun: "run again", new: "new", dropped: "dropped" };
  const counts = Object.entries(words).flatMap(([fate, word]) => {
    const count = steps.filter((step) => step.fate === fate).length;
    return count === 0 ? [] : [`${count} ${word}`];
  });
  const ending = haltedAt ? `The run fails at ${placeOf(haltedAt.instance)} as before` : "Nothing is left to run";
  return `${resumeAt ? `The run goes on at ${resumeAt}` : ending} (steps: ${counts.join(", ") || "none"}).`;
}
