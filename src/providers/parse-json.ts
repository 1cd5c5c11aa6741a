import type { Json } from "../log/json/value.ts";

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

/** Undefined for text that is not JSON. An integer that a double would round, as long ids are, is kept as text. */
export function parseJson(text: string): Json | undefined {
  try {
    const value = JSON.parse(text);
    return /\d{16}/.test(text) ? JSON.parse(text.replace(STRING_OR_NUMBER, quoteIfInexact)) : value;
  } catch {
    return undefined;
  }
}

function quoteIfInexact(token: string): string {
  return /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token)) ? `"${token}"` : token;
}
