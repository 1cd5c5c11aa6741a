import { type ReactNode, useState } from "react";
import type { ForkRequest, ForkResponse, Run } from "../../../src/server/client.ts";
import { api } from "../api/client.ts";
import { useAction } from "../api/use-action.ts";
import { useQuery } from "../api/use-query.ts";
import { count } from "../format.ts";
import { ActionForm } from "../parts/action-form.tsx";
import { Dialog } from "../parts/dialog.tsx";
import { Icon } from "../parts/icon.tsx";
import { Failure, Loading } from "../parts/states.tsx";
import { runHref } from "../route.ts";
import { allowsAll, Repeats } from "./repeats.tsx";

interface Props {
  run: Run;
  from: Pick<ForkRequest, "node" | "position">;
}

export function ForkButton({ run, from }: Props): ReactNode {
  const [isOpen, setOpen] = useState(false);
  if (run.imported) return null;
  return (
    <>
      <button type="button" className="button small" onClick={() => setOpen(true)}>
        <Icon name="fork" />
        Fork from here…
      </button>
      {isOpen && (
        <Dialog title={`Fork from ${from.node ?? `event ${from.position}`}`} onClose={() => setOpen(false)}>
          <ForkPlan run={run} from={from} />
        </Dialog>
      )}
    </>
  );
}

function ForkPlan({ run, from }: Props): ReactNode {
  const { data: plan, error } = useQuery(`${run.length}`, () => api().fork(run.id, { ...from, dryRun: true }));
  if (plan) return <ForkForm run={run} from={from} plan={plan} />;
  return error === undefined ? <Loading /> : <Failure error={error} />;
}

/** Consent names each write, so that one which the run made after this was drawn is not repeated unseen. */
function ForkForm({ run, from, plan: { position, repeats } }: Props & { plan: ForkResponse }): ReactNode {
  const [allowed, setAllowed] = useState<string[]>([]);
  const action = useAction();
  const fork = async (): Promise<void> => {
    const { runId } = await api().fork(run.id, { ...from, acknowledgeWrites: allowed.map(Number) });
    if (runId !== undefined) location.assign(runHref(runId));
  };
  return (
    <ActionForm
      action={action}
      onSubmit={() => action.perform("Forked the run.", fork)}
      buttons={
        <button
          type="submit"
          className={repeats.length > 0 ? "button danger" : "button primary"}
          disabled={!allowsAll(repeats, allowed)}
        >
          {repeats.length > 0 ? `Fork and repeat ${count(repeats.length, "write")}` : "Fork"}
        </button>
      }
    >
      <p>A new run keeps the first {count(position, "event")} and does the rest again. This run is left as it is.</p>
      {repeats.length === 0 && <p className="muted">This run made no write from there on, so none is repeated.</p>}
      <Repeats repeats={repeats} allowed={allowed} onChange={setAllowed} />
    </ActionForm>
  );
}
