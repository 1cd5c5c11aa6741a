import { type ReactNode, useState } from "react";
import type { Run } from "../../../src/server/client.ts";
import { api } from "../api/client.ts";
import { useAction } from "../api/use-action.ts";
import { useQuery } from "../api/use-query.ts";
import { ActionForm } from "../parts/action-form.tsx";
import { Failure, Loading } from "../parts/states.tsx";
import { allowsAll, Repeats } from "../run/repeats.tsx";
import { FateTable } from "./fate-table.tsx";

/** The server has another version of this run's flow loaded. Nothing happens until the person says so. */
export function EditPreview({ run, hash }: { run: Run; hash: string }): ReactNode {
  const { data: preview, error } = useQuery(`${hash} ${run.length}`, () => api().preview(run.id, { definition: hash }));
  const [allowed, setAllowed] = useState<string[]>([]);
  const action = useAction();
  if (!preview) return error === undefined ? <Loading /> : <Failure error={error} />;
  const isReady = preview.outcome !== "stranded" && allowsAll(preview.repeats, allowed);
  return (
    <div>
      <h2>The server has an edited version of this flow</h2>
      <ActionForm
        action={action}
        onSubmit={() =>
          action.perform("The run goes on with the edit.", () =>
            api().continue(run.id, { definition: hash, allowMutatingReexec: allowed }),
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
        <Repeats repeats={preview.repeats} allowed={allowed} onChange={setAllowed} />
      </ActionForm>
    </div>
  );
}
