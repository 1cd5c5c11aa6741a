// Which of the steps that an edit runs afresh could send a write a second time.
import type { ConfirmationCause, RunPath } from "../../log/flow/events.ts";
import type { ActionStep, FlowBundle, Step } from "../ir.ts";
import { untakenBranch } from "../run/inputs.ts";
import { isWrite, mayHaveHappened, openAttempt } from "../run/outcome.ts";
import type { Span } from "../run/span.ts";
import type { Records } from "./records.ts";
import { type Site, sitesOf, stepsBySite } from "./sites.ts";
import type { Visit } from "./visit.ts";

export interface Risk {
  path: RunPath;
  instance: string;
  stepId: string;
  write: string;
  cause: ConfirmationCause;
  reason: string;
}

/** A record that no step of the edited flow was compared with. */
export interface Stray {
  span: Span;
  /** The container that runs afresh and answers for it. Without one, the record is an orphan. */
  owner: Visit | undefined;
  /** Whether it is this edit that sets the record aside. */
  isRecent: boolean;
}

const IN_DOUBT = "it was sent, and nobody knows yet whether it took effect";

export function straysOf({ progress }: Records, visits: Visit[]): Stray[] {
  const visited = new Map(visits.map((visit) => [visit.instance, visit]));
  return [...progress.latest.values()].flatMap((span) => {
    if (visited.has(span.instance) || span.path.some(({ kind }) => kind === "hook")) return [];
    let top = span;
    while (top.parent && !visited.has(top.parent.instance)) top = top.parent;
    const above = top.parent && visited.get(top.parent.instance);
    const owner = above?.isDescended ? undefined : above;
    return owner?.isKept ? [] : [{ span, owner, isRecent: (owner?.span ?? top).standing !== "retired" }];
  });
}

export function findRisks(records: Records, flow: FlowBundle, visits: Visit[], strays: Stray[]): Risk[] {
  const sent = strays.filter(({ span }) => wasSent(span) && isWrite(records.stepOf(span)));
  const inside = new Map<Visit | undefined, Span[]>();
  for (const { span, owner } of sent) (inside.get(owner) ?? inside.set(owner, []).get(owner))?.push(span);
  const moves = new Moves(records, sent);
  const reruns = visits.filter(({ isKept }) => !isKept);
  const risks = reruns.flatMap((visit) => {
    const { step, span, path, isDescended } = visit;
    const writes = [...sitesOf(flow, [step], path.slice(0, -1))].filter((site) => isWrite(site.step));
    if (writes.length === 0) return [];
    const own = span && isWrite(step) && wasSent(span) ? [span] : (inside.get(visit) ?? []);
    if (own.length > 0) return [repeatRisk(visit, own)];
    // The steps that a container led to last time answer for themselves, but its other branch may be taken now.
    const unvisited = isDescended ? otherBranch(flow, visit) : writes;
    const twin = unvisited.map((site) => moves.twinOf(site)).find((found) => found !== undefined);
    return twin ? [riskAt(visit, [twin], "mutatingReexec", `it sends what ${twin.instance} already sent`)] : [];
  });
  const doubtful = (inside.get(undefined) ?? []).filter(isInDoubt);
  return [
    ...risks,
    ...doubtful.map((span) => riskAt({ ...span, step: span.entered }, [span], "frontierUnknown", IN_DOUBT)),
  ];
}

function otherBranch(flow: FlowBundle, { step, span, path }: Visit): Site[] {
  const untaken = untakenBranch(step, span?.entered.resolvedInputs ?? null);
  return [...sitesOf(flow, untaken, path)].filter((site) => isWrite(site.step));
}

function repeatRisk(visit: Visit, spans: Span[]): Risk {
  if (spans.some(isInDoubt)) return riskAt(visit, spans, "frontierUnknown", IN_DOUBT);
  const byClass = visit.class === "effectDirty" ? "mutatingReexec" : "positionalReplay";
  return riskAt(visit, spans, visit.isReordered ? "orderInvalidated" : byClass, visit.reason ?? "it runs again");
}

function riskAt(
  { path, instance, step }: Pick<Visit, "path" | "instance"> & { step: Pick<Step, "stepId"> },
  spans: Span[],
  cause: ConfirmationCause,
  reason: string,
): Risk {
  const write = [...new Set(spans.map(actionOf))].join(", ");
  return { path, instance, stepId: step.stepId, write, cause, reason };
}

function wasSent({ history }: Span): boolean {
  return history.attempts.some(({ attempt }) => mayHaveHappened(attempt));
}

function isInDoubt(span: Span): boolean {
  return !span.exit && openAttempt(span) !== undefined;
}

function actionOf({ history }: Span): string {
  return String(history.attempts.at(-1)?.attempt.intent.actionName);
}

/** Recognises a write that was renamed or moved. It has no record under its new name, yet it has been sent. */
class Moves {
  readonly #before: Map<string, Step>;
  readonly #byEffect = new Map<string, Span>();
  readonly #byAction = new Map<string, Span>();

  constructor(records: Records, sent: Stray[]) {
    this.#before = stepsBySite(records.version(records.progress.rootHash));
    for (const { span, isRecent } of sent) {
      this.#byEffect.set(span.entered.effectHash, span);
      if (isRecent) this.#byAction.set(actionOf(span), span);
    }
  }

  /** A step that is new where a write with its action has just gone may be that write, renamed and changed at once. */
  twinOf({ name, step }: Site): Span | undefined {
    const before = this.#before.get(name);
    if (before?.effectHash === step.effectHash) return undefined;
    const actions = before
      ? []
      : (step as ActionStep).binding.attempts.map(({ actionName }) => this.#byAction.get(actionName));
    return this.#byEffect.get(step.effectHash) ?? actions.find((span) => span !== undefined);
  }
}
