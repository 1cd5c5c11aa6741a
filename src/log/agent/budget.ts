import { isExactObject } from "../json/exact.ts";
import { isExactNumber } from "../json/number.ts";
import type { AgentEnvelope, BudgetLimit, TokenUsage } from "./events.ts";
import { secondsBetween } from "./time.ts";

export interface Pricing {
  input_per_mtok: number;
  output_per_mtok: number;
}

export interface BudgetAmounts {
  steps: number;
  tokens: number;
  cost_usd: number;
  wall_time_seconds: number;
}

/** A dimension that is left out has no limit. `cost_usd` is tested only with `pricing` or recorded costs. */
export type BudgetDeclaration = Partial<BudgetAmounts> & { pricing?: Pricing };

export interface BudgetObservations extends TokenUsage {
  steps: number;
  elapsed_seconds: number;
}

export interface BudgetCrossing {
  budget: BudgetLimit;
  observed: number;
}

/** In the order in which they are tested. */
const DIMENSIONS = [
  { key: "steps", kind: "steps", whole: true },
  { key: "tokens", kind: "tokens", whole: true },
  { key: "cost_usd", kind: "cost_usd", whole: false },
  { key: "wall_time_seconds", kind: "wall_time", whole: false },
] as const;

export function costUsd(usage: TokenUsage, pricing: Pricing): number {
  return (usage.input_tokens / 1e6) * pricing.input_per_mtok + (usage.output_tokens / 1e6) * pricing.output_per_mtok;
}

/** What one agent loop has used, and by how much its limits were raised. Feed it a log, or tell it as things happen. */
export class BudgetMeter {
  readonly #used = { steps: 0, input_tokens: 0, output_tokens: 0 };
  readonly #extensions: BudgetAmounts = { steps: 0, tokens: 0, cost_usd: 0, wall_time_seconds: 0 };
  readonly #parkedAt = new Set<number>();
  /** Calls whose cost was recorded, which may have had cached tokens at another price. */
  readonly #priced = { input_tokens: 0, output_tokens: 0 };
  #recordedUsd: number | undefined;
  #clock: { first: string; latest: string } | undefined;

  apply({ seq, event: { kind, payload } }: AgentEnvelope): void {
    if (kind === "ModelCallCompleted") this.addStep(payload.usage, payload.cost_usd);
    else if (kind === "ModelCallFailed" || kind === "AttemptFailed") this.addUsage(payload.usage, payload.cost_usd);
    else if (kind === "NowObserved") this.observeTime(payload.now);
    else if (kind === "BudgetExceeded") this.#parkedAt.add(seq);
    else if (kind === "Resumed" && this.#parkedAt.delete(payload.seq ?? seq - 1)) this.extend(payload.input);
  }

  /** A completed model call. */
  addStep(usage: TokenUsage, usd?: number): void {
    this.#used.steps++;
    this.addUsage(usage, usd);
  }

  /** Tokens spent on a call that gave no answer. */
  addUsage(usage: TokenUsage | undefined, usd?: number): void {
    for (const total of usd === undefined ? [this.#used] : [this.#used, this.#priced]) {
      total.input_tokens += usage?.input_tokens ?? 0;
      total.output_tokens += usage?.output_tokens ?? 0;
    }
    if (usd !== undefined) this.#recordedUsd = (this.#recordedUsd ?? 0) + usd;
  }

  observeTime(now: string): void {
    this.#clock = { first: this.#clock?.first ?? now, latest: now };
  }

  /** Takes the answer to a BudgetExceeded, such as `{"extend":{"steps":5}}`. Whatever is no valid amount adds nothing. */
  extend(answer: unknown): void {
    if (!isExactObject(answer) || !isExactObject(answer.extend)) return;
    for (const { key, whole } of DIMENSIONS) {
      const given = answer.extend[key];
      const amount = isExactNumber(given) ? given.valueOf() : given;
      if (typeof amount !== "number" || (whole && !(Number.isInteger(amount) && amount >= 0))) continue;
      this.#extensions[key] += amount;
    }
  }

  observations(): BudgetObservations {
    return { ...this.#used, elapsed_seconds: this.#clock ? secondsBetween(this.#clock.first, this.#clock.latest) : 0 };
  }

  extensions(): BudgetAmounts {
    return { ...this.#extensions };
  }

  /** The first declared dimension that is used up. */
  test(declared: BudgetDeclaration): BudgetCrossing | undefined {
    const seen = this.observations();
    const used = {
      steps: seen.steps,
      tokens: seen.input_tokens + seen.output_tokens,
      cost_usd: this.#spentUsd(declared.pricing),
      wall_time_seconds: seen.elapsed_seconds,
    };
    for (const { key, kind } of DIMENSIONS) {
      const limit = (declared[key] ?? Number.POSITIVE_INFINITY) + this.#extensions[key];
      const observed = used[key];
      if (observed !== undefined && observed >= limit) return { budget: { kind, limit }, observed };
    }
    return undefined;
  }

  #spentUsd(pricing: Pricing | undefined): number | undefined {
    if (pricing === undefined) return this.#recordedUsd;
    const input_tokens = this.#used.input_tokens - this.#priced.input_tokens;
    const output_tokens = this.#used.output_tokens - this.#priced.output_tokens;
    return (this.#recordedUsd ?? 0) + costUsd({ input_tokens, output_tokens }, pricing);
  }
}
