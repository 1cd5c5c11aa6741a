import { type ReactNode, useId, useState } from "react";
import { isJsonObject, type Json } from "../../../src/log/json/value.ts";
import { api } from "../api/client.ts";
import { JsonControl, TextControl } from "../form/controls.tsx";
import { ActionForm } from "../parts/action-form.tsx";
import { EffectBadge } from "../parts/badge.tsx";
import { Value } from "../parts/value.tsx";
import type { Answering } from "./answering.ts";

const FINDINGS = {
  output: {
    label: "It happened",
    means: "The run goes on with the result that you give.",
    button: "Record that it happened",
  },
  error: { label: "It failed", means: "The run gets an error, and nothing is sent.", button: "Record the failure" },
  retry: { label: "It never arrived", means: "The write is sent again.", button: "Send it again" },
};

type Finding = keyof typeof FINDINGS;

/** No finding is chosen to begin with: only the target system knows. */
export function DoubtForm({ runId, request, action }: Answering): ReactNode {
  const group = useId();
  const [finding, setFinding] = useState<Finding>();
  const [output, setOutput] = useState<Json>();
  const [error, setError] = useState<Json>();
  const { tool, input, step, presents, callId } = request.details ?? {};
  const resolution = { output: { output: output ?? null }, error: { error }, retry: { retry: true as const } };
  return (
    <ActionForm
      action={action}
      onSubmit={() =>
        finding && action.perform("Settled the write.", () => api().resolve(runId, request.id, resolution[finding]))
      }
      buttons={
        <button type="submit" className={finding === "retry" ? "button danger" : "button primary"} disabled={!finding}>
          {finding ? FINDINGS[finding].button : "Settle"}
        </button>
      }
    >
      <div className="section">
        <h3>
          Intent: <code>{String(tool ?? step)}</code> <EffectBadge effect="write" />
        </h3>
        <Value value={isJsonObject(presents) ? presents.argsSnapshot : input} />
        {typeof callId === "string" && (
          <p>
            Call id: <code>{callId}</code>
          </p>
        )}
      </div>
      <fieldset className="findings">
        <legend>Check the target system. What became of it?</legend>
        {Object.entries(FINDINGS).map(([key, { label, means }]) => (
          <label key={key}>
            <input type="radio" name={group} checked={finding === key} onChange={() => setFinding(key as Finding)} />
            <strong>{label}</strong> <small>{means}</small>
          </label>
        ))}
      </fieldset>
      {finding === "output" && (
        <JsonControl
          label="Result"
          schema={{ description: "What the call would have returned. Empty means null." }}
          required={false}
          value={output}
          onChange={setOutput}
        />
      )}
      {finding === "error" && <TextControl label="Error" schema={{}} required value={error} onChange={setError} />}
    </ActionForm>
  );
}
