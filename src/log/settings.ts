import { KeelsonError } from "./errors.ts";
import { isJsonObject } from "./json/value.ts";
import { nearest } from "./suggest.ts";

/** A mistyped setting would silently leave a run without its limit or its gate. */
export function refuseUnknownKeys(code: string, subject: string, given: unknown, known: readonly string[]): void {
  const settings = (): string => `Its settings are ${known.join(", ")}.`;
  if (!isJsonObject(given))
    throw new KeelsonError(code, { message: `${subject} must be an object.`, hint: settings() });
  const unknown = Object.keys(given).find((key) => !known.includes(key));
  if (unknown === undefined) return;
  const meant = nearest(unknown, known) ?? known.find((key) => unknown.toLowerCase().includes(key.toLowerCase()));
  throw new KeelsonError(code, {
    message: `${subject} has no setting ${JSON.stringify(unknown)}.`,
    hint: meant === undefined ? settings() : `Did you mean "${meant}"?`,
  });
}
