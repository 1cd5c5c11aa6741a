import { type ReactNode, useState } from "react";
import type { Run } from "../../../src/server/client.ts";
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
  const [openId, setOpenId] = useState<string>();
  const requests = run.imported ? [] : run.requests;
  const open = requests.find(({ id }) => id === openId);
  const close = (): void => setOpenId(undefined);
  return (
    <>
      {requests.slice(0, MOST_SHOWN).map(({ id, kind, reason }) => (
        <div key={id} className={`notice one-line tone-${REQUEST_LOOKS[kind].tone}`}>
          <Icon name={REQUEST_LOOKS[kind].icon} />
          <div>{reason}</div>
          <button type="button" className="button small primary" onClick={() => setOpenId(id)}>
            {REQUEST_LOOKS[kind].verb}…
          </button>
        </div>
      ))}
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
