import { type ReactNode, useState } from "react";
import type { ForkRequest, ForkResponse, Run } from "../../../src/server/client.ts";
import { api } from "../api/client.ts";
import { useAction } from "../api/use-action.ts";
import { useQuery } from "../api/use-query.ts";
import { count } from "../format.ts";
import { ActionForm } from "../parts/action-form.tsx";
import { EffectBadge } from "../parts/badge.tsx";
import { Dialog } from "../parts/dialog.tsx";
import { Icon } from "../parts/icon.tsx";
import { Failure, Loading } from "../parts/states.tsx";
import { Value } from "../parts/value.tsx";
import { runHref } from "../route.ts";

interface Props {
  run: Run;
  from: Pick<ForkRequest, "from_node" | "position">;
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
        <Dialog title={`Fork from ${from.from_node ?? `event ${from.position}`}`} onClose={() => setOpen(false)}>
          <ForkPlan run={run} from={from} />
        </Dialog>
      )}
    </>
  );
}

function ForkPlan({ run, from }: Props): ReactNode {
  const { data: plan, error } = useQuery(`${run.length}`, () => api().fork(run.id, { ...from, dry_run: true }));
  if (plan) return <ForkForm run={run} from={from} plan={plan} />;
  return error === undefined ? <Loading /> : <Failure error={error} />;
}

/** Consent names each write, so that one which the run made after this was drawn is not repeated unseen. */
function ForkForm({ run, from, plan: { position, hazards } }: Props & { plan: ForkResponse }): ReactNode {
  const [allowed, setAllowed] = useState<number[]>([]);
  const action = useAction();
  const fork = async (): Promise<void> => {
    const made = await api().fork(run.id, { ...from, acknowledge_writes: allowed });
    if (made.run) location.assign(runHref(made.run.id));
  };
  const toggle = (write: number): void =>
    setAllowed(allowed.includes(write) ? allowed.filter((other) => other !== write) : [...allowed, write]);
  return (
    <ActionForm
      action={action}
      onSubmit={() => action.perform("Forked the run.", fork)}
      buttons={
        <button
          type="submit"
          className={hazards.length > 0 ? "button danger" : "button primary"}
          disabled={hazards.some((write) => !allowed.includes(write.position))}
        >
          {hazards.length > 0 ? `Fork and repeat ${count(hazards.length, "write")}` : "Fork"}
        </button>
      }
    >
      <p>A new run keeps the first {count(position, "event")} and does the rest again. This run is left as it is.</p>
      <div className={`notice tone-${hazards.length > 0 ? "warn" : "good"}`}>
        <Icon name={hazards.length > 0 ? "alert" : "check"} />
        <div>
          {hazards.length > 0
            ? `This run made ${count(hazards.length, "write")} from there on, which the fork may send again. Allow each one.`
            : "This run made no write from there on."}
        </div>
      </div>
      {hazards.map((write) => (
        <div className="section" key={`${write.position} ${write.tool}`}>
          <label className="check">
            <input type="checkbox" checked={allowed.includes(write.position)} onChange={() => toggle(write.position)} />
            <span>
              Allow <code>{write.tool}</code> again
            </span>
            <EffectBadge effect="write" />
            <span className="muted">event {write.position}</span>
          </label>
          <Value value={write.input} />
        </div>
      ))}
    </ActionForm>
  );
}
