import { KeelsonError } from "../log/errors.ts";
import { isJsonObject, type Json } from "../log/json/value.ts";

/** Something a target offers, such as an MCP tool or a provider's action. Every other field is compared as JSON. */
export interface Capability {
  readonly name: string;
}

/** One difference between a lock and the live target. `locked` or `live` is absent on the side that lacks it. */
export interface Drift {
  name: string;
  /** The dotted place inside the capability; empty when the whole capability came or went. */
  path: string;
  locked?: Json;
  live?: Json;
}

const SHOWN_DRIFTS = 20;
const SHOWN_CHARACTERS = 100;

/** Every difference, by name. The order of capabilities and of object keys does not count. */
export function findDrift(locked: readonly Capability[], live: readonly Capability[]): Drift[] {
  const [before, after] = [byName(locked), byName(live)];
  const names = [...new Set([...before.keys(), ...after.keys()])].sort();
  return names.flatMap((name) => compare(name, [], before.get(name), after.get(name)));
}

/** The refusal for a target that no longer matches its lock. `subject` names the target, `hint` how to lock again. */
export function driftError(subject: string, drifts: readonly Drift[], hint: string): KeelsonError {
  const lines = drifts.slice(0, SHOWN_DRIFTS).map(describeDrift);
  if (drifts.length > SHOWN_DRIFTS) lines.push(`and ${drifts.length - SHOWN_DRIFTS} more`);
  return new KeelsonError("capability_drift", {
    message: [`${subject} no longer matches its lock:`, ...lines].join("\n  "),
    hint,
    details: { drifts },
  });
}

function byName(capabilities: readonly Capability[]): Map<string, Json> {
  // A lock has been through JSON, so the live side must be too: an undefined field is an absent one.
  return new Map(capabilities.map((capability) => [capability.name, JSON.parse(JSON.stringify(capability))]));
}

function compare(name: string, path: string[], locked: Json | undefined, live: Json | undefined): Drift[] {
  const [before, after] = [fieldsOf(locked), fieldsOf(live)];
  const alike = Array.isArray(locked) ? Array.isArray(live) && locked.length === live.length : !Array.isArray(live);
  if (before && after && alike) {
    const keys = [...new Set([...before.keys(), ...after.keys()])];
    return keys.flatMap((key) => compare(name, [...path, key], before.get(key), after.get(key)));
  }
  if (locked === live) return [];
  return [{ name, path: path.join("."), ...(locked !== undefined && { locked }), ...(live !== undefined && { live }) }];
}

function fieldsOf(value: Json | undefined): Map<string, Json> | undefined {
  return isJsonObject(value) || Array.isArray(value) ? new Map(Object.entries(value)) : undefined;
}

export function describeDrift({ name, path, locked, live }: Drift): string {
  const place = path === "" ? escaped(name) : `${escaped(name)}: ${escaped(path)}`;
  if (live === undefined) return `- ${place} is gone`;
  if (locked === undefined) return `+ ${place} is new${path === "" ? "" : `: ${shown(live)}`}`;
  return `~ ${place} was ${shown(locked)}, is ${shown(live)}`;
}

/** Names come from the target, so they must not break out of their line. */
function escaped(text: string): string {
  return JSON.stringify(text).slice(1, -1);
}

function shown(value: Json): string {
  const text = JSON.stringify(value);
  return text.length > SHOWN_CHARACTERS ? `${text.slice(0, SHOWN_CHARACTERS)}…` : text;
}
