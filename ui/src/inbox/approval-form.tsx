import { type ReactNode, useState } from "react";
import { isJsonObject, type Json } from "../../../src/log/json/value.ts";
import { api } from "../api/client.ts";
import { TextControl } from "../form/controls.tsx";
import { Editor } from "../form/editor.tsx";
import { propertiesOf } from "../form/schema.ts";
import { ActionForm } from "../parts/action-form.tsx";
import { ValueSection } from "../parts/section.tsx";
import type { Answering } from "./answering.ts";

/** A tool call that waits for consent. It can be approved as it is, approved with edits, or rejected. */
export function ApprovalForm({ runId, request, action }: Answering): ReactNode {
  const { tool, input: proposed } = request.details ?? {};
  const [input, setInput] = useState(proposed);
  const [reason, setReason] = useState<Json>();
  const [isEditing, setEditing] = useState(false);
  const isEdited = isEditing && JSON.stringify(input) !== JSON.stringify(proposed);
  // An answer travels as plain JSON, in which a Date or a BigInt would come back as something else.
  const isPlain = !JSON.stringify(proposed ?? null).includes('"$keelson":');
  const schema = isJsonObject(request.schema) && Object.fromEntries(propertiesOf(request.schema)).input;

  const answer = (choice: string): Promise<void> => {
    const approved = choice === "approve";
    const value = { approved, reason, ...(approved && isEdited && { input }) };
    return action.perform(`${approved ? "Approved" : "Rejected"} ${tool}.`, () =>
      api().resume(runId, request.id, value),
    );
  };
  const toggleEditing = (): void => {
    setInput(proposed);
    setEditing(!isEditing);
  };
  return (
    <ActionForm
      action={action}
      isChoice
      onSubmit={answer}
      buttons={
        <>
          <button type="submit" value="approve" className="button primary">
            {isEdited ? "Approve with edits" : "Approve"}
          </button>
          <button type="submit" value="reject" className="button" formNoValidate>
            Reject
          </button>
          {isPlain ? (
            <button type="button" className="button quiet" onClick={toggleEditing}>
              {isEditing ? "Discard edits" : "Edit the input"}
            </button>
          ) : (
            <small>This input holds a value that JSON cannot carry, so it cannot be edited here.</small>
          )}
        </>
      }
    >
      <ValueSection title={`Proposed input of ${tool}`} value={proposed} />
      {isEditing && (
        <Editor label="Input" schema={isJsonObject(schema) ? schema : {}} value={input} onChange={setInput} />
      )}
      <TextControl label="Reason" schema={{}} required={false} value={reason} onChange={setReason} />
    </ActionForm>
  );
}
