import { type ReactNode, useState } from "react";
import { isJsonObject, type Json, type JsonObject } from "../../../src/log/json/value.ts";
import { api } from "../api/client.ts";
import { Editor } from "../form/editor.tsx";
import { Properties } from "../form/field.tsx";
import { choiceLabel, decisionOf, initialValue, propertiesOf } from "../form/schema.ts";
import { inWords } from "../format.ts";
import { ActionForm } from "../parts/action-form.tsx";
import { Facts, ValueSection } from "../parts/section.tsx";
import { Time } from "../parts/time.tsx";
import type { Answering } from "./answering.ts";

/** A form made from the request's schema. When the answer hangs on one choice, each option is a button. */
export function QuestionForm({ runId, request, action }: Answering): ReactNode {
  const schema = isJsonObject(request.schema) ? request.schema : {};
  const [value, setValue] = useState(() => initialValue(schema, schema));
  const decision = decisionOf(schema);
  const { step, presents } = request.details ?? {};

  const answer = (choice: string): Promise<void> => {
    const whole = decision ? { ...(value as JsonObject), [decision.name]: decision.choices[Number(choice)] } : value;
    return action.perform("Answered.", () => api().resume(runId, request.id, whole ?? null));
  };
  const labels = decision ? buttonLabels(decision) : ["Send the answer"];
  const rest = {
    ...schema,
    properties: Object.fromEntries(propertiesOf(schema).filter(([name]) => name !== decision?.name)),
  };
  return (
    <ActionForm
      action={action}
      isChoice={decision !== undefined}
      onSubmit={answer}
      buttons={labels.map((label, index) => (
        <button key={label} type="submit" value={index} className={index === 0 ? "button primary" : "button"}>
          {label}
        </button>
      ))}
    >
      <Facts
        facts={{
          Step: typeof step === "string" && <code>{step}</code>,
          Deadline: request.deadlineAtMs && <Time atMs={request.deadlineAtMs} />,
        }}
        inline
      />
      <ValueSection
        title="Shown with the question"
        value={Array.isArray(presents) && presents.length <= 1 ? presents[0] : presents}
      />
      {decision ? (
        <Properties schema={rest} root={schema} value={value} onChange={setValue} />
      ) : (
        <Editor label="Answer" schema={schema} value={value} onChange={setValue} />
      )}
    </ActionForm>
  );
}

function buttonLabels({ name, choices }: { name: string; choices: Json[] }): string[] {
  return choices.map((choice) => {
    if (typeof choice !== "boolean") return inWords(choiceLabel(choice));
    if (/^approved?$/.test(name)) return choice ? "Approve" : "Reject";
    return choice && choices.length === 1 ? inWords(name) : `${inWords(name)}: ${choiceLabel(choice).toLowerCase()}`;
  });
}
