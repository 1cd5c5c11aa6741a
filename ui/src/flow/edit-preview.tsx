import { type ReactNode, useState } from "react";
import type { Run } from "../../../src/server/client.ts";
import { api } from "../api/client.ts";
import { useAction } from "../api/use-action.ts";
import { useQuery } from "../api/use-query.ts";
import { ActionForm } from "../parts/action-form.tsx";
import { Failure, Loading } from "../parts/states.tsx";
import { FateTable } from "./fate-table.tsx";

/** The server has another version of this run's flow loaded. Nothing happens until the person says so. */
export function EditPreview({ run, hash }: { run: Run; hash: string }): ReactNode {
  const { data: preview, error } = useQuery(`${hash} ${run.length}`, () => api().preview(run.id, { definition: hash }));
  const [allowed, setAllowed] = useState<string[]>([]);
  const action = useAction();
  if (!preview) return error === undefined ? <Loading /> : <Failure error={error} />;
  const toggle = (consent: string): void =>
    setAllowed(allowed.includes(consent) ? allowed.filter((other) => other !== consent) : [...allowed, consent]);
  const isReady =
    preview.outcome !== "stranded" &&
    preview.repeats.every((repeat) => repeat.allowed || allowed.includes(repeat.consent));
  return (
    <div>
      <h2>The server has an edited version of this flow</h2>
      <ActionForm
        action={action}
        onSubmit={() =>
          action.perform("The run goes on with the edit.", () =>
            api().continue(run.id, { definition: hash, allow_mutating_reexec: allowed }),
          )
        }
        buttons={
          <button
            type="submit"
            className={preview.repeats.length > 0 ? "button danger" : "button primary"}
            disabled={!isReady}
          >
            Carry on with the edit
          </button>
        }
      >
        <p className="muted">{preview.summary}</p>
        <FateTable steps={preview.steps} />
        {preview.repeats.map(({ place, write, reason, consent }) => (
          <label key={place} className="check">
            <input type="checkbox" checked={allowed.includes(consent)} onChange={() => toggle(consent)} />
            <span>
              Allow <code>{write}</code> again at <code>{place}</code>: {reason}
            </span>
          </label>
        ))}
      </ActionForm>
    </div>
  );
}
