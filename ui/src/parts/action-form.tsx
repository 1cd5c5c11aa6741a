import type { ReactNode } from "react";
import type { Action } from "../api/use-action.ts";
import { Failure } from "./states.tsx";

interface Props {
  action: Action;
  /** `choice` is the value of the button that was pressed. */
  onSubmit(choice: string): void;
  buttons: ReactNode;
  children?: ReactNode;
}

/** A form that cannot be sent twice at once, and that shows why the server refused it. */
export function ActionForm({ action, onSubmit, buttons, children }: Props): ReactNode {
  return (
    <form
      className="action-form"
      onSubmit={(event) => {
        event.preventDefault();
        const { submitter } = event.nativeEvent as SubmitEvent;
        if (!action.isBusy) onSubmit((submitter as HTMLButtonElement | null)?.value ?? "");
      }}
    >
      {children}
      <Failure error={action.error} />
      <div className="buttons" aria-busy={action.isBusy}>
        {buttons}
      </div>
    </form>
  );
}
