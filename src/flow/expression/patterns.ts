import { createRequire } from "node:module";
import { runInNewContext } from "node:vm";
import { describeError } from "../../log/errors.ts";
import type { Json } from "../../log/json/value.ts";
import { expressionFailed } from "./functions.ts";

const FILTER_DEADLINE_MS = 1000;

// Loaded on first use: most flows need neither library.
const require = createRequire(import.meta.url);

/** Runs in time linear in the text, whatever the pattern. */
export function compileRegex(pattern: string, flags = ""): (text: string) => boolean {
  if (!/^[imsx]*$/.test(flags)) throw expressionFailed(`The flags of regexMatch are i, m, s and x, not "${flags}".`);
  const { RE2JS }: typeof import("re2js") = require("re2js");
  const bits =
    (flags.includes("i") ? RE2JS.CASE_INSENSITIVE : 0) |
    (flags.includes("m") ? RE2JS.MULTILINE : 0) |
    (flags.includes("s") ? RE2JS.DOTALL : 0);
  try {
    const regex = RE2JS.compile(flags.includes("x") ? withoutLayout(pattern) : pattern, bits);
    return (text) => regex.test(text);
  } catch (cause) {
    throw expressionFailed(
      `The pattern of regexMatch is not usable: ${describeError(cause)}`,
      "Patterns have RE2 syntax, without backreferences or lookaround.",
    );
  }
}

/** RE2 has no `x` flag. Escapes and character classes stay as they are. */
function withoutLayout(pattern: string): string {
  return pattern.replace(/(\\.|\[(?:\\.|[^\]\\])*\]?)|\s+|#[^\n]*/gs, "$1");
}

/** No match gives null, one match gives the node, and more give an array. */
export function compileJsonPath(path: string): (value: Json) => Json {
  const { query }: typeof import("jsonpath-rfc9535") = require("jsonpath-rfc9535");
  try {
    query(null, path);
  } catch (cause) {
    throw expressionFailed(
      `${JSON.stringify(path)} is not a JSONPath: ${describeError(cause)}`,
      "A path starts with $, as in $.items[0].sku or $.items[?@.price > 10].",
    );
  }
  const select = (value: Json): Json => {
    const nodes = query(value, path) as Json[];
    return nodes.length > 1 ? nodes : (nodes[0] ?? null);
  };
  return /\b(match|search)\(/.test(path) ? (value) => withinDeadline(() => select(value)) : select;
}

/** The library's `match` and `search` backtrack, and only the engine can interrupt that. */
function withinDeadline(run: () => Json): Json {
  try {
    return runInNewContext("run()", { run }, { timeout: FILTER_DEADLINE_MS });
  } catch (cause) {
    throw expressionFailed(`The JSONPath gave no result: ${describeError(cause)}`, "regexMatch runs in linear time.");
  }
}
