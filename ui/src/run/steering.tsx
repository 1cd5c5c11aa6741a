import { type ReactNode, useState } from "react";
import type { Json } from "../../../src/log/json/value.ts";
import type { Run } from "../../../src/server/client.ts";
import { api } from "../api/client.ts";
import { useAction } from "../api/use-action.ts";
import { JsonControl, TextControl } from "../form/controls.tsx";
import { ActionForm } from "../parts/action-form.tsx";
import { Dialog } from "../parts/dialog.tsx";
import { Failure } from "../parts/states.tsx";

const ENDINGS = {
  cancel: {
    title: "Cancel the run",
    done: "Asked the run to cancel.",
    means: "The run and its children wind down. Writes in flight are settled first, and clean-up code runs.",
  },
  abandon: {
    title: "Abandon the run",
    done: "Abandoned the run.",
    means: "The run ends where it stands. None of its code runs, and a write in doubt stays so. This cannot be undone.",
  },
};

type DialogProps = { run: Run; onClose(): void };

/** What an operator can do to a run that has not ended. */
export function Steering({ run }: { run: Run }): ReactNode {
  const [open, setOpen] = useState<"signal" | keyof typeof ENDINGS>();
  const pause = useAction();
  const shared = { run, onClose: () => setOpen(undefined) };
  return (
    <div className="buttons">
      {run.kind === "flow" && run.status === "running" && (
        <button
          type="button"
          className="button small"
          onClick={() => pause.perform("The flow pauses before its next step.", () => api().stop(run.id))}
        >
          Pause
        </button>
      )}
      <Failure error={pause.error} />
      {run.kind === "workflow" && (
        <button type="button" className="button small" onClick={() => setOpen("signal")}>
          Signal…
        </button>
      )}
      <button type="button" className="button small" onClick={() => setOpen("cancel")}>
        Cancel…
      </button>
      <button type="button" className="button small" onClick={() => setOpen("abandon")}>
        Abandon…
      </button>
      {open === "signal" ? <SignalDialog {...shared} /> : open && <EndDialog {...shared} verb={open} />}
    </div>
  );
}

function EndDialog({ run, verb, onClose }: DialogProps & { verb: keyof typeof ENDINGS }): ReactNode {
  const { title, done, means } = ENDINGS[verb];
  const [reason, setReason] = useState<Json>();
  const action = useAction(onClose);
  return (
    <Dialog title={title} onClose={onClose}>
      <ActionForm
        action={action}
        onSubmit={() => action.perform(done, () => api()[verb](run.id, { reason: reason?.toString() }))}
        buttons={
          <button type="submit" className="button danger">
            {title}
          </button>
        }
      >
        <p>{means}</p>
        <TextControl label="Reason" schema={{}} required={false} value={reason} onChange={setReason} />
      </ActionForm>
    </Dialog>
  );
}

function SignalDialog({ run, onClose }: DialogProps): ReactNode {
  const [name, setName] = useState<Json>();
  const [value, setValue] = useState<Json>();
  const action = useAction(onClose);
  return (
    <Dialog title="Send a signal" onClose={onClose}>
      <ActionForm
        action={action}
        onSubmit={() => action.perform("Sent the signal.", () => api().signal(run.id, String(name).trim(), value))}
        buttons={
          <button type="submit" className="button primary">
            Send
          </button>
        }
      >
        <p>A signal is kept until the run waits for it.</p>
        <TextControl label="Name" schema={{}} required value={name} onChange={setName} />
        <JsonControl label="Value" schema={{}} required={false} value={value} onChange={setValue} />
      </ActionForm>
    </Dialog>
  );
}
