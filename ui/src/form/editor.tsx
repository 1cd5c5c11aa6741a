import { type ReactNode, useState } from "react";
import type { Json, JsonObject } from "../../../src/log/json/value.ts";
import { JsonControl } from "./controls.tsx";
import { Field, Properties } from "./field.tsx";
import { controlFor, resolve } from "./schema.ts";

interface Props {
  label: string;
  schema: JsonObject;
  value: Json | undefined;
  onChange(value: Json | undefined): void;
}

/** A whole value as a form, which can be switched to JSON for whatever the form cannot say. */
export function Editor({ label, schema: root, value, onChange }: Props): ReactNode {
  const schema = resolve(root, root);
  const control = controlFor(schema, value);
  const [isJson, setJson] = useState(control === "json");
  const shared = { schema, value, onChange };
  const form =
    control === "object" ? (
      <Properties {...shared} root={root} />
    ) : (
      <Field {...shared} label={label} root={root} required />
    );
  return (
    <div className="editor">
      {isJson ? <JsonControl {...shared} label={label} required /> : form}
      {control !== "json" && (
        <button type="button" className="link" onClick={() => setJson(!isJson)}>
          {isJson ? "Edit as a form" : "Edit as JSON"}
        </button>
      )}
    </div>
  );
}
