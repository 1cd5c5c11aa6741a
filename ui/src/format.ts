import type { Json } from "../../src/log/json/value.ts";
import { showWire } from "../../src/log/value-codec-show.ts";

const WHOLE = new Intl.NumberFormat("en");
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const CENTS = new Intl.NumberFormat("en", { style: "currency", currency: "USD" });
const RELATIVE = new Intl.RelativeTimeFormat("en", { style: "narrow" });
const SPANS = [
  ["day", 86_400_000],
  ["hour", 3_600_000],
  ["minute", 60_000],
] as const;
const DATED_AFTER_MS = 30 * 86_400_000;
const LINE_CHARACTERS = 300;

export function whole(value: number): string {
  return WHOLE.format(value);
}

export function compact(value: number): string {
  return COMPACT.format(value);
}

export function count(amount: number, noun: string, plural = `${noun}s`): string {
  return `${whole(amount)} ${amount === 1 ? noun : plural}`;
}

/** A model call often costs less than a cent, so small sums keep four places. */
export function dollars(usd: number): string {
  return usd > 0 && usd < 0.1 ? `$${usd.toFixed(4).replace(/0{1,2}$/, "")}` : CENTS.format(usd);
}

export function relativeTime(atMs: number, nowMs: number): string {
  if (Math.abs(atMs - nowMs) > DATED_AFTER_MS) return new Date(atMs).toJSON()?.slice(0, 10);
  const span = SPANS.find(([, ms]) => Math.abs(atMs - nowMs) >= ms);
  if (span) return RELATIVE.format(Math.trunc((atMs - nowMs) / span[1]), span[0]);
  return atMs > nowMs + 5000 ? "in under a minute" : "just now";
}

/** The start of a UUIDv7 is its time, so it is the end that tells runs apart. */
export function shortId(id: string): string {
  return /^[0-9a-f-]{36}$|^sha256:/.test(id) ? `…${id.slice(-8)}` : id;
}

export function oneLine(value: Json | undefined): string {
  if (value === undefined) return "";
  const text = typeof value === "string" ? value : showWire(value);
  return text.length > LINE_CHARACTERS ? `${text.slice(0, LINE_CHARACTERS)}…` : text;
}

/** `needs_reconciliation` and `NeedsReconciliation` both become "Needs reconciliation". */
export function inWords(name: string): string {
  const words = name.replace(/(?<=[a-z])(?=[A-Z])|_/g, " ").toLowerCase();
  return words.charAt(0).toUpperCase() + words.slice(1);
}

/** A step's instance without the name of the flow, with which every one begins. */
export function placeOf(instance: string): string {
  return instance.slice(instance.indexOf("/") + 1);
}
