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
  const { budget, limit, observed, scope } = request.details as {
    budget: keyof typeof DIMENSIONS;
    limit: number;
    observed: number;
    /** Set for a run tree's budget. `observed` is then what the next call could bring the total to. */
    scope?: string;
  };
  const { key, unit, type, show } = DIMENSIONS[budget];
  // Twice the limit, unless that would not be enough.
  const suggested = observed < 2 * limit ? limit : roundUp(observed);
  const [amount, setAmount] = useState<Json | undefined>(suggested);
  const raised = limit + Number(amount ?? 0);
  const description = raised > observed ? undefined : "That is too little: the run would stop again at once.";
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
          <strong>{show(observed)}</strong> {scope ? "needed, with a limit" : "used"} of {show(limit)}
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

/** To one digit: 0.0617 becomes 0.07, and 5 becomes 6. */
function roundUp(amount: number): number {
  const [digits, exponent] = amount.toExponential().split("e");
  return Number(`${Math.floor(Number(digits)) + 1}e${exponent}`);
}
