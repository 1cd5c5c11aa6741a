import { type ReactNode, useState } from "react";
import { isJsonObject, type Json, type JsonObject } from "../../../src/log/json/value.ts";
import { Icon } from "../parts/icon.tsx";
import { ChoiceControl, type ControlProps, JsonControl, NumberControl, TextControl } from "./controls.tsx";
import { controlFor, initialValue, propertiesOf, requiredOf, resolve } from "./schema.ts";

interface GroupProps extends ControlProps {
  /** Where references in the schema point. */
  root: JsonObject;
}

type FieldProps = Omit<GroupProps, "schema"> & { schema: Json | undefined };

const CONTROLS = {
  choice: ChoiceControl,
  text: TextControl,
  number: NumberControl,
  json: JsonControl,
  object: ObjectControl,
  list: ListControl,
};

/** The control that a JSON Schema calls for. The server has the last word on what fits. */
export function Field(props: FieldProps): ReactNode {
  const schema = resolve(props.schema, props.root);
  // Chosen once, so that the control does not change under someone who is typing.
  const [control] = useState(() => controlFor(schema, props.value));
  const Control = CONTROLS[control];
  const label = typeof schema.title === "string" ? schema.title : props.label;
  return <Control {...props} label={label} schema={schema} root={schema.$id === undefined ? props.root : schema} />;
}

/** A field for each property of an object. */
export function Properties({ schema, root, value, onChange }: Omit<GroupProps, "label" | "required">): ReactNode {
  const members = isJsonObject(value) ? value : {};
  const change = (name: string, member: Json | undefined): void => {
    const changed = Object.entries({ ...members, [name]: member }).filter(([, kept]) => kept !== undefined);
    onChange(Object.fromEntries(changed) as JsonObject);
  };
  return propertiesOf(schema).map(([name, member]) => (
    <Field
      key={name}
      label={name}
      schema={member}
      root={root}
      required={requiredOf(schema).includes(name)}
      value={Object.hasOwn(members, name) ? members[name] : undefined}
      onChange={(changed) => change(name, changed)}
    />
  ));
}

function ObjectControl({ label, required, ...group }: GroupProps): ReactNode {
  const isPresent = isJsonObject(group.value);
  const toggle = (): void => group.onChange(isPresent ? undefined : initialValue(group.schema, group.root));
  return (
    <fieldset className="group">
      <legend>{label}</legend>
      {isPresent && <Properties {...group} />}
      {!(required && isPresent) && (
        <button type="button" className="button small" onClick={toggle}>
          {isPresent ? "Remove" : "Add"} {label}
        </button>
      )}
    </fieldset>
  );
}

function ListControl({ label, schema, root, value, onChange }: GroupProps): ReactNode {
  // An item keeps its key when one before it is removed, and keeps its place while it is empty.
  const [items, setItems] = useState<{ key: number; item: Json | undefined }[]>(() =>
    (Array.isArray(value) ? value : []).map((item, key) => ({ key, item })),
  );
  const change = (changed: typeof items): void => {
    setItems(changed);
    onChange(changed.map(({ item }) => item ?? null));
  };
  const add = (): void =>
    change([...items, { key: (items.at(-1)?.key ?? 0) + 1, item: initialValue(schema.items, root) }]);
  return (
    <fieldset className="group">
      <legend>{label}</legend>
      {items.map(({ key, item }, index) => (
        <div className="list-item" key={key}>
          <Field
            label={`${label} ${index + 1}`}
            schema={schema.items}
            root={root}
            required
            value={item}
            onChange={(changed) => change(items.with(index, { key, item: changed }))}
          />
          <button
            type="button"
            className="icon-button"
            aria-label={`Remove ${label} ${index + 1}`}
            onClick={() => change(items.toSpliced(index, 1))}
          >
            <Icon name="cross" />
          </button>
        </div>
      ))}
      <button type="button" className="button small" onClick={add}>
        Add to {label}
      </button>
    </fieldset>
  );
}
