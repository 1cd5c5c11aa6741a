import { type Duration, toMs } from "../kernel/duration.ts";
import type { BudgetAmounts } from "../log/agent/budget.ts";
import { KeelsonError } from "../log/errors.ts";
import { refuseUnknownKeys } from "../log/settings.ts";

/** Limits on model calls. A run that reaches one parks until a person raises it. */
export interface Budget {
  /** Model calls that gave a reply. */
  steps?: number;
  /** Input and output together, cached tokens included. */
  tokens?: number;
  /** Needs `pricing` on every model that it covers. */
  costUsd?: number;
  wallTime?: Duration;
}

/** A budget as it is stored. */
export type Limits = Partial<BudgetAmounts>;

/** Throws `invalid_budget`. */
export function toLimits(budget: Budget): Limits {
  refuseUnknownKeys("invalid_budget", "A budget", budget, ["steps", "tokens", "costUsd", "wallTime"]);
  const { steps, tokens, costUsd, wallTime } = budget;
  for (const [name, amount] of Object.entries({ steps, tokens, costUsd })) {
    const fits = name === "costUsd" ? Number.isFinite : Number.isSafeInteger;
    if (amount === undefined || (fits(amount) && amount >= 0)) continue;
    throw new KeelsonError("invalid_budget", {
      message: `A budget's ${name} cannot be ${typeof amount === "string" ? `the text "${amount}"` : amount}.`,
      hint: `Give a ${name === "costUsd" ? "" : "whole "}number that is zero or more.`,
    });
  }
  return {
    ...(steps !== undefined && { steps }),
    ...(tokens !== undefined && { tokens }),
    ...(costUsd !== undefined && { cost_usd: costUsd }),
    ...(wallTime !== undefined && { wall_time_seconds: toMs(wallTime) / 1000 }),
  };
}
