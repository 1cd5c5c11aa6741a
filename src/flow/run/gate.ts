import { formatRunPath } from "../../log/flow/run-path.ts";
import type { ActionStep } from "../ir.ts";
import { mayHaveApplied } from "../provider.ts";
import { ask, awaiting } from "./human.ts";
import { Interrupt } from "./interrupt.ts";
import { isWrite, mayHaveHappened } from "./outcome.ts";
import { type Span, siteOf } from "./span.ts";
import type { Task } from "./task.ts";

/** Holds an action until a person lets it through, where one must. An approval covers one round of one entry. */
export function passGate(task: Task<ActionStep>): void {
  const { span, step, path, segment } = task;
  const gate = span.round?.gate;
  if (gate && !gate.answer) throw awaiting(gate);
  if (gate?.answer?.response.decision === "abort") throw new Interrupt("abort");
  if (gate || span.round?.attempts.length) return;
  const cause = causeToAsk(task);
  if (cause === undefined) return;
  const action = String(step.binding.attempts[0]?.actionName);
  const presents = { path: formatRunPath(path), action, inputs: span.entered.resolvedInputs };
  const prompt = `Send ${action} for the step ${step.stepId}?${cause && ` ${cause}`}`;
  ask(segment.log, path, { purpose: "supervision", prompt, presents });
}

function causeToAsk({ span, step, segment: { log } }: Task<ActionStep>): string | undefined {
  const { supervision, edit } = log.progress;
  if (!span.pastRound && edit.unapproved.has(siteOf(span.instance))) return "It has changed since it was approved.";
  if (isWrite(step)) {
    const lastOutcome = log.progress.attemptBefore(span)?.outcome;
    if (lastOutcome && mayHaveApplied(lastOutcome)) return "Its last try failed, but may have taken effect.";
    // An edit's preview goes by logged conditions. A step that it could not foresee must still not repeat unasked.
    const ranBefore = !span.pastRound && span.history.attempts.some(({ attempt }) => mayHaveHappened(attempt));
    if (ranBefore && !isNamed(span, edit.consented)) return "It has been sent before.";
  }
  return supervision === "all" || (supervision === "mutating" && step.effect === "mutating") ? "" : undefined;
}

function isNamed(span: Span | undefined, consented: Set<string>): boolean {
  return span !== undefined && (consented.has(span.instance) || isNamed(span.parent, consented));
}
