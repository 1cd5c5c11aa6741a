// Decides what an edit keeps, judges again and runs afresh. The preview shows this, and the resume carries it out.
import type { RunView } from "../../kernel/run-view.ts";
import type { AlignmentEntry, AlignmentReport } from "../../log/flow/events.ts";
import { instanceOf } from "../../log/flow/run-path.ts";
import type { FlowBundle } from "../ir.ts";
import type { LockedFlow } from "../lock.ts";
import { isAdjudication } from "../run/answers.ts";
import { runsAsChild } from "../run/child.ts";
import type { FlowOptions } from "../run/flow.ts";
import { openAttempt } from "../run/outcome.ts";
import { NEEDS_APPROVAL, type Progress } from "../run/progress.ts";
import { environmentOf, FlowScope, paramFaults } from "../run/scope.ts";
import { namesStep, rootPath, type Span, siteOf } from "../run/span.ts";
import { unapprovedSites } from "./approval.ts";
import { Records } from "./records.ts";
import { findRisks, type Risk, straysOf } from "./risk.ts";
import type { Site } from "./sites.ts";
import { type Visit, Visitor } from "./visit.ts";

export interface Alignment {
  report: AlignmentReport;
  visits: Visit[];
  /** Records whose steps are gone. */
  orphans: Span[];
  risks: (Risk & { allowed: boolean })[];
  /** Mutations that a person will be asked about again. */
  unapproved: Site[];
  haltedAt: Visit | undefined;
  /** False when the run can end without a provider. */
  hasWork: boolean;
  /** Why the edit cannot be applied, whatever is allowed. */
  refusal: string | undefined;
}

interface Proposal {
  run: RunView;
  progress: Progress;
  flow: LockedFlow;
  options: FlowOptions;
}

export function isEdit({ segment }: RunView, progress: Progress, { root }: FlowBundle): boolean {
  return (
    root.irHash !== progress.rootHash || Boolean(segment.forceReexecute?.length) || progress.finished !== undefined
  );
}

export async function align(proposal: Proposal): Promise<Alignment> {
  const { run, progress, flow, options } = proposal;
  const { store } = run.services;
  const { forceReexecute: forced = [], allowMutatingReexec: named = [] } = run.segment;
  const records = await Records.load(progress, store);
  const archive = { readEvidence: (sha256: string) => store.blob(sha256), vision: options.vision };
  const visitor = new Visitor({ records, flow, archive, forced });
  const scope = new FlowScope(flow.root, progress.params, environmentOf(run.id, progress, flow, options));
  await visitor.body({ scope, path: rootPath(flow.root) }, flow.root.body);
  const { visits, resumePoint, haltedAt } = visitor;
  const strays = straysOf(records, visits);
  const orphans = strays.filter(({ owner, isRecent }) => !owner && isRecent).map(({ span }) => span);
  // Without an edit, whatever is still to be repeated was allowed by an earlier one.
  const risks = findRisks(records, flow, visits, strays).map((risk) => ({
    ...risk,
    allowed: !isEdit(run, progress, flow) || named.some((name) => namesStep(name, risk.stepId, risk.instance)),
  }));
  // Naming a step is an approval of what it sends now.
  const consented = new Set(risks.map(({ instance }) => siteOf(instance)));
  const ahead = resumePoint ? sitesAhead(visits, unapprovedSites(records, flow, visits)) : [];
  const unapproved = ahead.filter(({ name }) => !consented.has(name));
  const report = {
    entries: [...entriesOf(visits, unapproved), ...orphans.map(orphanEntry)],
    resumePoint: resumePoint?.path,
    requiresConfirmation: risks.map(({ path, stepId, cause, reason }) => ({ runPath: path, stepId, cause, reason })),
  };
  const hasWork = visits.some(({ isKept, span }) => !isKept || !span?.exit);
  const refusal = isEdit(run, progress, flow) ? refusalOf(proposal, records, visits, scope) : undefined;
  return { report, visits, orphans, risks, unapproved, haltedAt, hasWork, refusal };
}

/** Leaves out repeats of a site, and the sites whose every instance is kept. */
function sitesAhead(visits: Visit[], sites: Site[]): Site[] {
  const isAhead = new Map<string, boolean>();
  for (const { instance, isKept, span } of visits) isAhead.set(siteOf(instance), !isKept || !span?.exit);
  return [...new Map(sites.map((site) => [site.name, site])).values()].filter(({ name }) => isAhead.get(name) ?? true);
}

function entriesOf(visits: Visit[], unapproved: Site[]): AlignmentEntry[] {
  const unlisted = new Map(unapproved.map((site) => [site.name, site]));
  const entries = visits.map(({ path, instance, step, class: kind, reason, isKept }): AlignmentEntry => {
    const asks = !isKept && unlisted.delete(siteOf(instance));
    const reasons = [reason, asks && NEEDS_APPROVAL].filter(Boolean).join("; ");
    return { runPath: path, stepId: step.stepId, class: kind, reason: reasons || undefined };
  });
  const inner = [...unlisted.values()].map(
    ({ path, step }): AlignmentEntry => ({ runPath: path, stepId: step.stepId, class: "new", reason: NEEDS_APPROVAL }),
  );
  return [...entries, ...inner];
}

function orphanEntry({ path, entered }: Span): AlignmentEntry {
  return { runPath: path, stepId: entered.stepId, class: "orphaned" };
}

function refusalOf(proposal: Proposal, records: Records, visits: Visit[], scope: FlowScope): string | undefined {
  const { progress, flow, options } = proposal;
  if (progress.finished?.cause) return `The run was ${progress.finished.cause}.`;
  const { flowId } = records.version(progress.rootHash).root;
  if (flowId !== flow.root.flowId)
    return `The run is of the flow ${flowId}, and this one is named ${flow.root.flowId}.`;
  const faults = paramFaults(flow.root, scope.params);
  if (faults.length > 0) return `The run's params do not fit the edited flow: ${faults.join("; ")}.`;
  const { pending } = progress;
  if (pending && pending.path.at(-2)?.kind === "hook" && !isAdjudication(pending.path)) {
    return `The escalation ${pending.request.requestId} at ${instanceOf(pending.path)} must be answered first.`;
  }
  const kept = new Set(visits.filter(({ isKept }) => isKept).map(({ span }) => span));
  const repair = progress.frames.find(({ frame, host }) => frame.path.at(-2)?.kind === "hook" && kept.has(host));
  if (repair) return `The repair flow at ${instanceOf(repair.frame.path)} must end first.`;
  const last = progress.open.at(-1);
  const attempt = last && !kept.has(last) ? openAttempt(last) : undefined;
  if (attempt && runsAsChild(options.providers, attempt)) {
    return `The child run of ${last?.instance} must end first, since the edit sets that step aside.`;
  }
  return undefined;
}
