import { KeelsonError } from "../../log/errors.ts";
import { nearest } from "../../log/suggest.ts";
import type { FlowReport, StepReport } from "./model.ts";
import { withoutCallees } from "./wording.ts";

/** The instances of a step, by its id or by a path, with or without hashes. Throws `step_not_found`. */
export function locateSteps(report: FlowReport, target: string): StepReport[] {
  const wanted = target.replace(/@[0-9a-f]{8}|#\d+(:(preflight|act|observe|assert))?|![\w-]+$/g, "");
  const named = (name: string): StepReport[] => report.steps.filter((step) => namesOf(step).includes(name));
  // A phase without an attempt reads like the end of an id, so it is dropped only when no step has that id.
  const [found] = [named(wanted), named(wanted.replace(/:(preflight|act|observe|assert)$/, ""))].filter(
    ({ length }) => length > 0,
  );
  if (found !== undefined) return found;
  const meant = nearest(wanted, [
    ...new Set(report.steps.map((step) => (wanted.includes("/") ? step.instance : step.stepId))),
  ]);
  throw new KeelsonError("step_not_found", {
    message: `Run ${report.runId} has not entered a step ${target}.`,
    hint: meant === undefined ? "`keelson report` lists the steps that it has." : `Did you mean "${meant}"?`,
  });
}

function namesOf({ instance, stepId }: StepReport): string[] {
  return [stepId, ...[instance, withoutCallees(instance)].flatMap((path) => [path, path.slice(path.indexOf("/") + 1)])];
}
