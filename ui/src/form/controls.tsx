import { type ReactNode, useId, useState } from "react";
import { describeError } from "../../../src/log/errors.ts";
import { parseExact } from "../../../src/log/json/exact.ts";
import { findRounded } from "../../../src/log/json/rounded.ts";
import type { Json, JsonObject } from "../../../src/log/json/value.ts";
import { choiceLabel, choicesOf, typeOf } from "./schema.ts";

export interface ControlProps {
  label: string;
  schema: JsonObject;
  required: boolean;
  value: Json | undefined;
  onChange(value: Json | undefined): void;
}

type LabelledProps = Pick<ControlProps, "label" | "schema" | "required"> & {
  problem?: string;
  children(ids: { id: string; "aria-describedby": string }): ReactNode;
};

function Labelled({ label, schema, required, problem, children }: LabelledProps): ReactNode {
  const id = useId();
  return (
    <div className="field">
      <div>
        <label htmlFor={id}>{label}</label>
        {!required && <small> optional</small>}
      </div>
      {children({ id, "aria-describedby": `${id}-help` })}
      <small id={`${id}-help`} className={problem && "problem"}>
        {problem ?? (typeof schema.description === "string" && schema.description)}
      </small>
    </div>
  );
}

export function ChoiceControl({ value, onChange, ...field }: ControlProps): ReactNode {
  const choices = choicesOf(field.schema) ?? [];
  const chosen = value === undefined ? -1 : choices.indexOf(value);
  return (
    <Labelled {...field}>
      {(ids) => (
        <select
          {...ids}
          required={field.required}
          value={chosen < 0 ? "" : chosen}
          onChange={({ target }) => onChange(target.value === "" ? undefined : choices[Number(target.value)])}
        >
          <option value="">{field.required ? "Choose…" : "Not set"}</option>
          {choices.map((choice, index) => (
            <option key={JSON.stringify(choice)} value={index}>
              {choiceLabel(choice)}
            </option>
          ))}
        </select>
      )}
    </Labelled>
  );
}

/** A textarea, because an input would drop the line breaks of a value that it is given. */
export function TextControl({ value, onChange, ...field }: ControlProps): ReactNode {
  return (
    <Labelled {...field}>
      {(ids) => (
        <textarea
          {...ids}
          rows={1}
          required={field.required && value === undefined}
          value={String(value ?? "")}
          onChange={({ target }) => onChange(target.value === "" && !field.required ? undefined : target.value)}
        />
      )}
    </Labelled>
  );
}

export function NumberControl({ value, onChange, ...field }: ControlProps): ReactNode {
  const { minimum, maximum } = field.schema;
  // The text is kept apart from the number, so that "1." and "-" can be typed.
  const [text, setText] = useState(String(value ?? ""));
  return (
    <Labelled {...field}>
      {(ids) => (
        <input
          {...ids}
          type="number"
          required={field.required && value !== null}
          step={typeOf(field.schema) === "integer" ? 1 : "any"}
          min={typeof minimum === "number" ? minimum : undefined}
          max={typeof maximum === "number" ? maximum : undefined}
          value={text}
          onChange={({ target }) => {
            setText(target.value);
            const isRounded = /^-?\d+$/.test(target.value) && !Number.isSafeInteger(target.valueAsNumber);
            target.setCustomValidity(isRounded ? "This number has too many digits, and would be rounded." : "");
            onChange(target.value === "" ? undefined : target.valueAsNumber);
          }}
        />
      )}
    </Labelled>
  );
}

/** Text that is not JSON keeps its form from being sent. */
export function JsonControl({ value, onChange, ...field }: ControlProps): ReactNode {
  const [text, setText] = useState(JSON.stringify(value, null, 2) ?? "");
  const [problem, setProblem] = useState<string>();
  const edit = (area: HTMLTextAreaElement): void => {
    setText(area.value);
    const given = area.value.trim();
    try {
      onChange(given === "" ? undefined : JSON.parse(given));
      const rounded = given && findRounded(parseExact(given));
      area.setCustomValidity(rounded ? `${rounded} would be rounded. Put it in double quotes.` : "");
    } catch (error) {
      area.setCustomValidity(`This is not JSON. Text needs double quotes around it. ${describeError(error)}`);
    }
    setProblem(area.validity.customError ? area.validationMessage : undefined);
  };
  return (
    <Labelled {...field} problem={problem}>
      {(ids) => (
        <textarea
          {...ids}
          className="mono"
          placeholder="JSON"
          rows={3}
          spellCheck={false}
          required={field.required}
          value={text}
          onChange={({ target }) => edit(target)}
        />
      )}
    </Labelled>
  );
}
