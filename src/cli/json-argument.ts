import { text as readAll } from "node:stream/consumers";
import { describeError, KeelsonError } from "../log/errors.ts";
import { parseExact } from "../log/json/exact.ts";
import { findRounded } from "../log/json/rounded.ts";
import type { Json } from "../log/json/value.ts";
import { readTextFile } from "../tools/files.ts";
import { shellWord, shorten } from "./text.ts";

/** A file's text, or standard input for `-`. */
export function readInput(path: string): Promise<string> {
  return path === "-" ? readAll(process.stdin) : readTextFile(path);
}

/** The value of a flag that takes JSON, `@file` or `@-`. Undefined if the flag was not given. */
export async function jsonArgument(flag: string, given: string | undefined): Promise<Json | undefined> {
  if (given === undefined) return undefined;
  const path = given.startsWith("@") ? given.slice(1) : undefined;
  const text = path === undefined ? given : await readInput(path);
  const subject = path === undefined ? flag : `${flag} ${given}`;
  const { value, exact } = parse(text, (problem) => {
    return new KeelsonError("invalid_json", {
      message: `${subject} is not JSON: ${problem}`,
      hint: adviceOn(flag, text, path === undefined),
    });
  });
  const rounded = findRounded(exact);
  if (rounded === undefined) return value;
  throw new KeelsonError("invalid_json", {
    message: `${subject} holds the number ${shorten(rounded, 60)}, which JavaScript would round.`,
    hint: "Put it in double quotes, so that it arrives as text.",
  });
}

/** The exact reading also refuses a key that is given twice, where JSON.parse would keep the last in silence. */
function parse(text: string, refuse: (problem: string) => Error): { value: Json; exact: unknown } {
  try {
    return { value: JSON.parse(text), exact: parseExact(text) };
  } catch (error) {
    throw refuse(text.trim() === "" ? "it is empty." : describeError(error));
  }
}

function adviceOn(flag: string, text: string, isTyped: boolean): string {
  if (/[“”]/.test(text)) return 'It holds curly quotes, and JSON takes only straight ones: "';
  if (isTyped && !/^\s*[[{"']/.test(text)) {
    return `Text needs JSON's own quotes: ${flag} ${shellWord(JSON.stringify(shorten(text, 200)))}`;
  }
  const form = "JSON has double quotes around keys and strings, each key once, and no comments or trailing commas";
  return isTyped ? `${form}: ${flag} '{"order":"A-17"}'. ${flag} @file.json reads a file.` : `${form}.`;
}
