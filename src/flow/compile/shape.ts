import type { z } from "zod";
import { isJsonObject, type Json } from "../../log/json/value.ts";
import { type Diagnostics, type Place, within } from "./diagnostics.ts";

type Issue = z.core.$ZodIssue;

const KINDS: Record<string, string> = {
  string: "text",
  int: "a whole number",
  number: "a number",
  boolean: "true or false",
  array: "a list",
  object: "a map",
  record: "a map",
};

const MISSING_HINTS: Record<string, string> = {
  effect: "Write effect: mutating, or effect: readonly for an action that changes nothing.",
  max_triggers: "Say how often the handler may fire for one step, as in max_triggers: 1.",
};

/** The value itself if it has the shape. Otherwise undefined, with each fault reported. */
export function readShape<Shape extends z.ZodType>(
  shape: Shape,
  value: Json,
  place: Place,
  diagnostics: Diagnostics,
): z.infer<Shape> | undefined {
  const { error } = shape.safeParse(value, { reportInput: true, error: listKnownKeys });
  if (error === undefined) return value as z.infer<Shape>;
  const issues = error.issues.flatMap(bestBranch);
  // A mistyped key also leaves the right one missing, and one report of that is enough.
  const mistyped = new Set(issues.filter(({ code }) => code === "unrecognized_keys").map(({ path }) => path.join()));
  for (const issue of issues) {
    if (issue.input === undefined && mistyped.has(issue.path.slice(0, -1).join())) continue;
    if (issue.code === "custom" && mistyped.has(issue.path.join())) continue;
    report(issue, within(place, ...(issue.path as string[])), diagnostics);
  }
  return undefined;
}

/** Only here does zod tell which shape refused a key. */
function listKnownKeys(issue: z.core.$ZodRawIssue): string | undefined {
  return issue.code === "unrecognized_keys" ? Object.keys((issue.inst as z.ZodObject).shape).join() : undefined;
}

/** Of the forms a value may take, the one with the value's own type has the useful complaints. */
export function bestBranch(issue: Issue): Issue[] {
  if (issue.code !== "invalid_union") return [issue];
  const isOtherType = (issues: Issue[]): boolean =>
    issues.some(({ code, path }) => code === "invalid_type" && !path.length);
  const branch = issue.errors.find((issues) => !isOtherType(issues)) ?? issue.errors[0];
  if (branch === undefined) return [issue];
  return branch.flatMap((inner) => bestBranch({ ...inner, path: [...issue.path, ...inner.path] }));
}

function report(issue: Issue, place: Place, diagnostics: Diagnostics): void {
  const key = place.path.at(-1);
  const subject = typeof key === "string" ? `"${key}"` : key === undefined ? "The file" : "This item";
  const input = issue.input as Json | undefined;
  if (issue.code === "unrecognized_keys") {
    for (const name of issue.keys) reportUnknownKey(name, issue.message.split(",").filter(Boolean), place, diagnostics);
  } else if (input === undefined) {
    diagnostics.add("shape", place, `${subject} is missing.`, { hint: MISSING_HINTS[String(key)] });
  } else if (issue.code === "invalid_type") {
    const message = `${subject} must be ${KINDS[issue.expected] ?? issue.expected}, not ${describeValue(input)}.`;
    diagnostics.add("shape", place, message, { hint: quotingHint(issue.expected, input) });
  } else if (issue.code === "invalid_value") {
    const unknown: [string, string[]] = [String(input), issue.values.map(String)];
    diagnostics.add("shape", place, `${subject} cannot be ${describeValue(input)}.`, { unknown });
  } else if (issue.code === "invalid_key") {
    diagnostics.add("shape", place, `${subject} is not a usable name.`, {
      part: "key",
      hint: issue.issues[0]?.message,
    });
  } else {
    diagnostics.add("shape", place, `${subject} ${describeFault(issue)}`);
  }
}

export function reportUnknownKey(key: string, known: string[], owner: Place, diagnostics: Diagnostics): void {
  const place = within(owner, key);
  if (key === "secrets" || key === "protected") {
    const hint = "Secrets are not declared: write ${{ secrets.NAME }} in an action's arguments.";
    diagnostics.add("unknownKey", place, `The key "${key}" is reserved.`, { part: "key", hint });
  } else {
    diagnostics.add("unknownKey", place, `Unknown key "${key}".`, { part: "key", unknown: [key, known] });
  }
}

function describeFault(issue: Issue): string {
  if (issue.code === "too_small")
    return issue.origin.match(/number|int/) ? `must be at least ${issue.minimum}.` : "cannot be empty.";
  if (issue.code === "too_big")
    return `must be at most ${issue.maximum}${issue.origin === "string" ? " characters long" : ""}.`;
  return `is not usable. ${issue.message}`;
}

export function describeValue(value: Json): string {
  if (value === null) return "empty";
  if (Array.isArray(value)) return "a list";
  if (isJsonObject(value)) return "a map";
  return typeof value === "string" ? `the text ${JSON.stringify(value.slice(0, 60))}` : `the ${typeof value} ${value}`;
}

/** For a value that would be right with or without its quotes. */
export function quotingHint(expected: string, found: unknown): string | undefined {
  if (expected === "string" && (typeof found === "number" || typeof found === "boolean"))
    return "Put quotes around it.";
  if (typeof found !== "string") return undefined;
  if (found.includes("${{")) return "An expression cannot stand here.";
  const isQuotedNumber = /^(number|int)/.test(expected) && /^\s*-?\d+(\.\d+)?\s*$/.test(found);
  return isQuotedNumber || (expected === "boolean" && /^(true|false)$/i.test(found)) ? "Remove the quotes." : undefined;
}
