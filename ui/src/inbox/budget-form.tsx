import { type ReactNode, useState } from "react";
import type { Json } from "../../../src/log/json/value.ts";
import { api } from "../api/client.ts";
import { NumberControl } from "../form/controls.tsx";
import { count, dollars } from "../format.ts";
import { ActionForm } from "../parts/action-form.tsx";
import type { Answering } from "./answering.ts";

const DIMENSIONS = {
  steps: { key: "steps", unit: "model calls", type: "integer", show: (amount: number) => count(amount, "model call") },
  tokens: { key: "tokens", unit: "tokens", type: "integer", show: (amount: number) => count(amount, "token") },
  cost_usd: { key: "cost_usd", unit: "dollars", type: "number", show: dollars },
  wall_time: {
    key: "wall_time_seconds",
    unit: "seconds",
    type: "number",
    show: (amount: number) => count(amount, "second"),
  },
};

export function BudgetForm({ runId, request, action }: Answering): ReactNode {
  const { budget, limit, observed } = request.details as {
    budget: keyof typeof DIMENSIONS;
    limit: number;
    observed: number;
  };
  const { key, unit, type, show } = DIMENSIONS[budget];
  // Twice the limit, or as much as it takes to be past what has been used.
  const suggested = observed < 2 * limit ? limit : Math.max(Math.ceil(observed), 1);
  const [amount, setAmount] = useState<Json | undefined>(suggested);
  const raised = limit + Number(amount ?? 0);
  const description =
    raised > observed ? undefined : "That is not more than the run has used, so it would stop again at once.";
  return (
    <ActionForm
      action={action}
      onSubmit={() =>
        action.perform(`Raised the limit to ${show(raised)}.`, () =>
          api().resume(runId, request.id, { extend: { [key]: amount } }),
        )
      }
      buttons={
        <button type="submit" className="button primary">
          Raise to {show(raised)}
        </button>
      }
    >
      <div className="budget">
        <div className="budget-bar tone-warn" aria-hidden="true">
          <i style={{ width: `${Math.min(100, (observed / raised) * 100)}%` }} />
        </div>
        <span>
          <strong>{show(observed)}</strong> used of {show(limit)}
        </span>
        <span>{show(raised)} after the raise</span>
      </div>
      <NumberControl
        label={`Add ${unit}`}
        schema={{ type, minimum: 0, ...(description && { description }) }}
        required
        value={amount}
        onChange={setAmount}
      />
    </ActionForm>
  );
}
