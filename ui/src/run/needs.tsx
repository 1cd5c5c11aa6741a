import { type ReactNode, useState } from "react";
import type { OpenRequest, Run } from "../../../src/server/client.ts";
import { api } from "../api/client.ts";
import { useAction } from "../api/use-action.ts";
import { count } from "../format.ts";
import { REQUEST_LOOKS, RequestForm } from "../inbox/request-form.tsx";
import { Dialog } from "../parts/dialog.tsx";
import { Icon } from "../parts/icon.tsx";
import { Failure } from "../parts/states.tsx";
import { href } from "../route.ts";

const MOST_SHOWN = 3;

/** Whatever keeps the run from going on, each with the button that lifts it. */
export function Needs({ run }: { run: Run }): ReactNode {
  // The request itself is kept, so that its form can still say who was first if someone else decides it.
  const [open, setOpen] = useState<OpenRequest>();
  const requests = run.imported ? [] : run.requests;
  const close = (): void => setOpen(undefined);
  return (
    <>
      {requests.slice(0, MOST_SHOWN).map((request) => {
        const { tone, icon, verb } = REQUEST_LOOKS[request.kind];
        return (
          <div key={request.id} className={`notice one-line tone-${tone}`}>
            <Icon name={icon} />
            <div>{request.reason}</div>
            <button type="button" className="button small primary" onClick={() => setOpen(request)}>
              {verb}…
            </button>
          </div>
        );
      })}
      {requests.length > MOST_SHOWN && (
        <a href={href(["inbox"])}>{count(requests.length - MOST_SHOWN, "more request")} in the inbox</a>
      )}
      {run.status === "blocked" && <Blocked run={run} />}
      {run.status === "failed" && run.reason && (
        <div className="notice one-line tone-bad">
          <Icon name="cross" />
          <div>{run.reason}</div>
        </div>
      )}
      {open && (
        <Dialog title={REQUEST_LOOKS[open.kind].label} onClose={close}>
          <RequestForm runId={run.id} request={open} onDone={close} />
        </Dialog>
      )}
    </>
  );
}

function Blocked({ run }: { run: Run }): ReactNode {
  const action = useAction();
  return (
    <>
      <div className="notice tone-warn">
        <Icon name="stop" />
        <div>
          <strong>{run.reason}</strong>
          {run.blocked?.hint && <p>{run.blocked.hint}</p>}
        </div>
        {!run.imported && (
          <button
            type="button"
            className="button small primary"
            disabled={action.isBusy}
            onClick={() => action.perform("The run goes on.", () => api().continue(run.id))}
          >
            Continue
          </button>
        )}
      </div>
      <Failure error={action.error} />
    </>
  );
}
