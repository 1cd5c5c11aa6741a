import { isJsonObject } from "../log/json/value.ts";
import type { FoldNode } from "./document.ts";
import { type Expression, holds, parseExpression, parsePath } from "./expression.ts";
import { nodeFailure } from "./failure.ts";
import { compare, type Path, valueAt } from "./values.ts";

// Replay compares these texts, so rewording one strands every run that has recorded it.
const REASONS = {
  held: "stop_when held",
  stalled: "no improvement within patience",
  bound: "max_iterations reached",
};

export interface Convergence {
  winnerIndex: number;
  reason: string;
  output: unknown;
}

/** Takes the results of a fold's passes one by one and says when, why and with what the fold stops. */
export class FoldProgress {
  readonly #node: FoldNode;
  readonly #stopWhen: Expression;
  readonly #scorePath: Path | undefined;
  readonly #kept: unknown[] = [];
  #best: { index: number; score: unknown; result: unknown } | undefined;
  #passes = 0;

  /** `place` names the fold in errors. */
  constructor(node: FoldNode, place: string) {
    this.#node = { ...node, id: place };
    this.#stopWhen = parseExpression(node.stop_when);
    this.#scorePath = node.join.kind === "best_by" ? parsePath(node.join.value) : undefined;
  }

  /** Undefined while another pass is due. */
  add(result: unknown): Convergence | undefined {
    const index = this.#passes++;
    if (this.#node.join.kind === "all") this.#kept.push(result);
    if (this.#scorePath) this.#rank(index, valueAt(result, this.#scorePath), result);
    const reason = this.#stopReason(index, result);
    if (reason === undefined) return undefined;
    const { id, join } = this.#node;
    if (join.kind !== "best_by")
      return { winnerIndex: index, reason, output: join.kind === "all" ? this.#kept : result };
    if (this.#best) return { winnerIndex: this.#best.index, reason, output: this.#best.result };
    throw nodeFailure("FoldNoComparableCandidate", id, `no pass gave a number or string at "${join.value}"`);
  }

  #rank(index: number, score: unknown, result: unknown): void {
    const isBetter = this.#best ? (compare(score, this.#best.score) ?? 0) > 0 : compare(score, score) === 0;
    if (isBetter) this.#best = { index, score, result };
  }

  #stopReason(index: number, result: unknown): string | undefined {
    const { id, patience, max_iterations, on_bound, stop_when } = this.#node;
    if (holds(this.#stopWhen, result)) return REASONS.held;
    if (patience !== undefined && index - (this.#best?.index ?? -1) >= patience) return REASONS.stalled;
    if (this.#passes < max_iterations) return undefined;
    if (on_bound !== "fail") return REASONS.bound;
    throw nodeFailure("FoldBoundExceeded", id, `"${stop_when}" did not hold within ${max_iterations} passes`);
  }
}

/** Passes hand on the data of an MCP result, not its envelope. */
export function unwrapMcpResult(value: unknown): unknown {
  const isResult = isJsonObject(value) && Array.isArray(value.content) && value.structuredContent !== undefined;
  return isResult ? value.structuredContent : value;
}
