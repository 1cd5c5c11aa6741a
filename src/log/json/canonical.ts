import { sha256 } from "@noble/hashes/sha2.js";
import { bytesToHex, utf8ToBytes } from "@noble/hashes/utils.js";
import { type AnyNumber, asInteger, formatFloat } from "./number.ts";
import { type JsonStyle, writeJson } from "./write.ts";

const CANONICAL: JsonStyle = {
  keys: (object) => Object.keys(object).sort(compareCodePoints),
  number: canonicalNumber,
};

/** The text that the agent log hashes: compact, keys in code point order, integers kept apart from floats. */
export function canonicalJson(value: unknown): string {
  return writeJson(value, CANONICAL);
}

/** `sha256:` and the hash of the value's canonical JSON. */
export function hashJson(value: unknown): string {
  return `sha256:${sha256Hex(canonicalJson(value))}`;
}

export function sha256Hex(content: string | Uint8Array): string {
  return bytesToHex(sha256(typeof content === "string" ? utf8ToBytes(content) : content));
}

/** The order of UTF-8 bytes. `<` compares UTF-16 units, which puts an emoji before U+FFFD. */
export function compareCodePoints(left: string, right: string): number {
  const shared = Math.min(left.length, right.length);
  for (let at = 0; at < shared; at++) {
    const difference = rank(left.charCodeAt(at)) - rank(right.charCodeAt(at));
    if (difference !== 0) return difference;
  }
  return left.length - right.length;
}

function rank(unit: number): number {
  return unit >= 0xd800 && unit <= 0xdfff ? unit + 0x10000 : unit;
}

function canonicalNumber(value: AnyNumber): string {
  if (Number.isSafeInteger(value) && !Object.is(value, -0)) return String(value);
  return asInteger(value)?.toString() ?? formatFloat(Number(value));
}
