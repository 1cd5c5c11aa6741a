import type { AssertionOutcomeRecord, AssetRef, Verdict, VerdictStatus } from "../../log/flow/events.ts";
import type { FlowIR } from "../ir.ts";

/** A verdict with what it rests on. */
export interface Judgment {
  verdict: Verdict;
  outcomes?: AssertionOutcomeRecord[];
  /** The part of its evidence that no observation carries. */
  cited?: AssetRef[];
}

export function plainVerdict(status: VerdictStatus, summary: string, evidence: AssetRef[] = []): Verdict {
  return { status, degraded: false, summary, evidence };
}

function worst(statuses: VerdictStatus[]): VerdictStatus {
  return (["fail", "unknown"] as const).find((status) => statuses.includes(status)) ?? "pass";
}

function underPolicy(flow: FlowIR, verdict: Verdict): Verdict {
  if (flow.verdictPolicy !== "strict" || verdict.status !== "pass" || !verdict.degraded) return verdict;
  return {
    ...verdict,
    status: "unknown",
    summary: `${verdict.summary}, but degraded, which a strict flow does not accept`,
  };
}

export function stepVerdict(
  flow: FlowIR,
  outcomes: AssertionOutcomeRecord[],
  degraded: boolean,
  evidence: AssetRef[],
): Verdict {
  const status = worst(outcomes.map(({ result }) => result));
  const causes = outcomes
    .filter(({ result }) => result === status)
    .map(({ assertId, reason }) => `${assertId}: ${reason}`);
  const summary = status === "pass" ? `${outcomes.length} of ${outcomes.length} assertions passed` : causes.join("; ");
  return underPolicy(flow, { status, degraded, summary, evidence });
}

/** Folds the verdicts of one flow's steps as they come. */
export class FlowVerdict {
  readonly #counts = { pass: 0, fail: 0, unknown: 0 };
  readonly #firstCause: Partial<Record<VerdictStatus, string>> = {};
  #degraded = false;

  add(subject: string, { status, degraded, summary }: Verdict): void {
    this.#counts[status]++;
    this.#firstCause[status] ??= `${subject}: ${summary}`;
    this.#degraded ||= degraded;
  }

  /** Null when nothing was judged. */
  result(flow: FlowIR): Verdict | null {
    const seen = (["pass", "fail", "unknown"] as const).filter((status) => this.#counts[status] > 0);
    if (seen.length === 0) return null;
    const status = worst(seen);
    const tally = seen.map((kind) => `${this.#counts[kind]} ${kind}`).join(", ");
    const summary = status === "pass" ? tally : `${this.#firstCause[status]} (${tally})`;
    return underPolicy(flow, { status, degraded: this.#degraded, summary, evidence: [] });
  }
}
