// An approval is for the flow as the person saw it. These are the mutations that have changed behind one.
import type { RunPath } from "../../log/flow/events.ts";
import { instanceOf } from "../../log/flow/run-path.ts";
import type { Expr, FlowBundle, Step } from "../ir.ts";
import { statusOf } from "../run/human.ts";
import { referencesOf } from "../run/judge.ts";
import { latestRound, rootPath, siteOf, stepFrame } from "../run/span.ts";
import type { Records } from "./records.ts";
import { type Site, sitesOf, stepsBySite, stepsInside } from "./sites.ts";
import type { Visit } from "./visit.ts";

export function unapprovedSites(records: Records, flow: FlowBundle, visits: Visit[]): Site[] {
  const approvedUnder = visits.map(approvalOf).findLast((irHash) => irHash !== undefined);
  const changed = approvedUnder === undefined ? [] : changedSince(records.version(approvedUnder), flow);
  return [...changed, ...gatedSites(records, flow, visits)];
}

/** The version of the flow under which a kept `confirm` step was answered with its first decision. */
function approvalOf({ span, isKept }: Visit): string | undefined {
  const { request, answer } = (span && isKept && latestRound(span)?.question) || {};
  return request?.mode === "confirm" && answer && statusOf(request, answer.response) === "pass"
    ? answer.rootHash
    : undefined;
}

/** A gate that is open, or was passed without the action being sent, holds for whatever replaces its step. */
function gatedSites({ progress }: Records, flow: FlowBundle, visits: Visit[]): Site[] {
  const kept = new Set(visits.filter(({ isKept }) => isKept).map(({ span }) => span));
  const gated = [...progress.latest.values()].filter(
    (span) => span.round?.gate && span.round.attempts.length === 0 && !kept.has(span),
  );
  if (gated.length === 0) return [];
  const names = new Set(gated.map(({ instance }) => siteOf(instance)));
  return [...sitesOf(flow, flow.root.body, rootPath(flow.root))].filter(({ name }) => names.has(name));
}

/** The mutations whose arguments differ from the approved flow's, in themselves or through what they read. */
function changedSince(approved: FlowBundle, flow: FlowBundle): Site[] {
  const before = stepsBySite(approved);
  const found: Site[] = [];
  const scan = (steps: Step[], parent: RunPath, changed: Set<string>): void => {
    for (const step of steps) {
      const path = [...parent, stepFrame(step)];
      const name = siteOf(instanceOf(path));
      const old = before.get(name);
      const readsChange = inputsOf(step)
        .flatMap(referencesOf)
        .some((ref) => changed.has(ref.split(".", 2).join(".")));
      const isChanged =
        readsChange || (old !== undefined && JSON.stringify(inputsOf(old)) !== JSON.stringify(inputsOf(step)));
      if (isChanged && step.kind === "action" && step.effect === "mutating") found.push({ name, path, step });
      if (isChanged) for (const result of resultsOf(step)) changed.add(result);
      const params =
        step.kind === "call" && isChanged ? Object.keys(step.inputs).map((param) => `params.${param}`) : [];
      scan(stepsInside(flow, step), path, step.kind === "call" ? new Set(params) : changed);
    }
  };
  scan(flow.root.body, rootPath(flow.root), new Set());
  return found;
}

function inputsOf(step: Step): Expr[] {
  switch (step.kind) {
    case "action":
      return step.binding.attempts.flatMap(({ actionName, args }) => [{ lit: actionName }, ...entriesOf(args)]);
    case "call":
      return entriesOf(step.inputs);
    case "let":
      return entriesOf(step.bindings);
    case "foreach":
      return [step.items];
    default:
      return [];
  }
}

function entriesOf(exprs: Record<string, Expr>): Expr[] {
  return Object.keys(exprs)
    .sort()
    .flatMap((name) => [{ lit: name }, exprs[name] as Expr]);
}

/** The references through which later steps read this one. */
function resultsOf(step: Step): string[] {
  if (step.kind === "let") return Object.keys(step.bindings).map((name) => `vars.${name}`);
  return [step.kind === "foreach" ? `iter.${step.as}` : `steps.${step.stepId}`];
}
