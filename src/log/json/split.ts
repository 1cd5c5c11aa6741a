import { describeError, KeelsonError } from "../errors.ts";
import { endOfString } from "./exact.ts";

export interface JsonRecord {
  /** The record's own bytes, less the white space between tokens. */
  text: string;
  /** Where it starts, from 1. */
  line: number;
}

const WHITE_SPACE = new Set([" ", "\t", "\r", "\n"]);

/** Cuts a JSON array of objects, or JSON Lines, into its records without re-encoding any of them. */
export function splitJsonRecords(source: string): JsonRecord[] {
  const text = source.trimEnd().replace(/^\uFEFF/, "");
  const isArray = text.trimStart().startsWith("[");
  if (isArray) checkSyntax(text, "The log");
  const records: JsonRecord[] = [];
  const end = isArray ? text.length - 1 : text.length;
  let line = 1;
  for (let at = 0, inside = !isArray; at < end; at++) {
    const char = text.charAt(at);
    if (char === "\n") line++;
    if (WHITE_SPACE.has(char) || (isArray && char === ",")) continue;
    if (!inside) {
      inside = true;
      continue;
    }
    if (char !== "{") throw malformed(`Line ${line} does not start a JSON object.`);
    const object = scanObject(text, at);
    if (!isArray) checkSyntax(text.slice(at, object.end), `The record on line ${line}`);
    records.push({ text: object.compact, line });
    line += object.newlines;
    at = object.end - 1;
  }
  return records;
}

function scanObject(text: string, start: number): { compact: string; end: number; newlines: number } {
  const pieces: string[] = [];
  let [at, copied, depth, newlines] = [start, start, 0, 0];
  do {
    const char = text.charAt(at);
    if (char === "{") depth++;
    else if (char === "}") depth--;
    else if (WHITE_SPACE.has(char)) {
      if (at > copied) pieces.push(text.slice(copied, at));
      copied = at + 1;
      if (char === "\n") newlines++;
    }
    at = char === '"' ? endOfString(text, at) : at + 1;
  } while (depth > 0 && at < text.length);
  pieces.push(text.slice(copied, at));
  return { compact: pieces.join(""), end: at, newlines };
}

function checkSyntax(text: string, subject: string): void {
  try {
    JSON.parse(text);
  } catch (error) {
    throw malformed(`${subject} is not valid JSON: ${describeError(error)}`);
  }
}

function malformed(message: string): KeelsonError {
  const hint = "A log is a JSON array of envelopes, or JSON Lines with one envelope a line, in UTF-8.";
  return new KeelsonError("malformed_log", { message, hint });
}
