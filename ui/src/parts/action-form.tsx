import type { ReactNode } from "react";
import type { Action } from "../api/use-action.ts";
import { Failure } from "./states.tsx";

interface Props {
  action: Action;
  /** `choice` is the value of the button that was pressed. */
  onSubmit(choice: string): void;
  buttons: ReactNode;
  /** Enter in a field presses a form's first button. With this it does not, so that it cannot make a decision. */
  isChoice?: boolean;
  children?: ReactNode;
}

/** A form that cannot be sent twice at once, and that shows why the server refused it. */
export function ActionForm({ action, onSubmit, buttons, isChoice = false, children }: Props): ReactNode {
  return (
    <form
      className="action-form"
      onSubmit={(event) => {
        event.preventDefault();
        const { submitter } = event.nativeEvent as SubmitEvent;
        if (!action.isBusy) onSubmit((submitter as HTMLButtonElement | null)?.value ?? "");
      }}
    >
      {isChoice && <button type="submit" disabled hidden />}
      {children}
      <Failure error={action.error} />
      <div className="buttons" aria-busy={action.isBusy}>
        {buttons}
      </div>
    </form>
  );
}
