import { parse } from "lossless-json";
import { ExactNumber, isExactNumber } from "./number.ts";
import { objectInOrder } from "./object.ts";
import type { Json } from "./value.ts";

export type ExactJson = null | boolean | number | string | ExactNumber | ExactJson[] | ExactJsonObject;
export type ExactJsonObject = { [key: string]: ExactJson };

const INTEGER_LIKE_KEY = /"\d+"\s*:/;
/** A text this short cannot nest deeply enough to exhaust the stack of whatever walks its value. */
const SHALLOW_LENGTH = 2000;

/**
 * Reads JSON so that `stringifyExact` gives back the same numbers and key order. A number stays a plain number
 * unless that would change its spelling. Throws SyntaxError, also for a key repeated with another value.
 */
export function parseExact(text: string): ExactJson {
  const plain = text.length < SHALLOW_LENGTH ? parseIfSameAgain(text) : undefined;
  if (plain !== undefined) return plain;
  const value = parseKeepingNumbers(text);
  return INTEGER_LIKE_KEY.test(text) ? unmaskKeys(parseKeepingNumbers(maskKeys(text))) : value;
}

export function isExactObject(value: unknown): value is ExactJsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !isExactNumber(value);
}

/** Rounds every exact number to the nearest JavaScript number. */
export function toPlainJson(value: ExactJson): Json {
  return JSON.parse(JSON.stringify(value));
}

/** The position just past the string whose opening quote is at `start`, or the end of a text that was cut short. */
export function endOfString(text: string, start: number): number {
  for (let at = start + 1; at < text.length; at++) {
    if (text[at] === '"') return at + 1;
    if (text[at] === "\\") at++;
  }
  return text.length;
}

/** Most events survive the platform's parser, which is several times faster. */
function parseIfSameAgain(text: string): ExactJson | undefined {
  try {
    const value = JSON.parse(text);
    return JSON.stringify(value) === text ? value : undefined;
  } catch {
    return undefined;
  }
}

function parseKeepingNumbers(text: string): ExactJson {
  try {
    return parse(text, null, { parseNumber }) as ExactJson;
  } catch (error) {
    throw error instanceof RangeError ? new SyntaxError("The JSON is nested too deeply") : error;
  }
}

function parseNumber(text: string): number | ExactNumber {
  const value = Number(text);
  if (!Number.isFinite(value)) throw new SyntaxError(`The number ${text.slice(0, 40)} is too large`);
  return String(value) === text ? value : new ExactNumber(text);
}

/** Puts a letter before every key, so that the parser's objects keep them in the order of the text. */
function maskKeys(text: string): string {
  const colon = /\s*:/y;
  let masked = "";
  let copied = 0;
  for (let quote = text.indexOf('"'); quote >= 0; ) {
    const end = endOfString(text, quote);
    colon.lastIndex = end;
    if (colon.test(text)) {
      masked += `${text.slice(copied, quote + 1)}k`;
      copied = quote + 1;
    }
    quote = text.indexOf('"', end);
  }
  return masked + text.slice(copied);
}

function unmaskKeys(value: ExactJson): ExactJson {
  if (Array.isArray(value)) return value.map(unmaskKeys);
  if (!isExactObject(value)) return value;
  return objectInOrder(Object.entries(value).map(([key, item]) => [key.slice(1), unmaskKeys(item)]));
}
