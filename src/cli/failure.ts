import { inspect } from "node:util";
import { describeError, isKeelsonError } from "../log/errors.ts";
import type { Output } from "./output.ts";
import { indented } from "./text.ts";
import { EXIT } from "./verb.ts";

/** Codes that put the fault in what was given. Every other error is a refusal or a fault of the surroundings. */
const INVALID = /^(invalid_|malformed_|unreadable_file$|unserializable$|unknown_(tool|agent)$|unpriced_model$)/;

/** Prints an error as its cause and the next move, and gives its exit code. */
export function reportFailure(output: Output, error: unknown): number {
  const { code, message, hint, details } = isKeelsonError(error) ? error : unexpected(error);
  const [first, ...rest] = indented(message);
  output.note({ text: `error: ${first?.trimStart()}`, tone: "red" }, ...rest, ...(hint ? indented(hint) : []));
  if (process.env.KEELSON_DEBUG && error instanceof Error) output.note(...indented(inspect(error)));
  if (output.json) output.result({ error: { code, message, hint, details } }, []);
  if (code === "usage") return EXIT.usage;
  return INVALID.test(code) ? EXIT.failed : EXIT.refused;
}

/** Where an error of the user's code was thrown: the top of its stack, and no more. */
export function placeOf(error: unknown): string | undefined {
  if (!(error instanceof Error) || isKeelsonError(error)) return undefined;
  const frames = error.stack?.split("\n").filter((line) => line.startsWith("    at ")) ?? [];
  const own = frames.find((frame) => !/node_modules|[( ]node:|<anonymous>\)/.test(frame));
  return own && `Thrown ${own.trim()}`;
}

function unexpected(error: unknown): { code: string; message: string; hint: string; details?: undefined } {
  const hint = "What was recorded is safe. Set KEELSON_DEBUG=1 to see where this error came from.";
  return { code: "unexpected", message: describeError(error), hint };
}
