import { KeelsonError } from "../../log/errors.ts";
import type { Json } from "../../log/json/value.ts";
import type { Expr } from "../ir.ts";
import { pairs } from "./functions.ts";

const MAX_DEPTH = 64;

/** From the loosest binding to the tightest. A longer symbol comes before its prefix. */
const LEVELS: Record<string, string>[] = [
  { "||": "or" },
  { "&&": "and" },
  { "==": "eq", "!=": "ne" },
  { "<=": "le", ">=": "ge", "<": "lt", ">": "gt" },
  { "+": "add", "-": "sub" },
  { "*": "mul", "/": "div", "%": "mod" },
];
const OPERATORS = LEVELS.map((level) => Object.entries(level));

const SPACE = new Set(" \t\r\n");
const NAME = /[A-Za-z_]\w*/y;
const NUMBER = /(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d+)?/y;
const STRING = /"(?:[^"\\]|\\.)*"|'(?:[^']|'')*'/y;
const STEP_ID = /\.[\w:-]+/y;
// A hyphen before a digit is a subtraction, as in `count-1`; before a letter it is part of a name, as in `content-type`.
const MEMBER = /\.[\p{L}\w]+(?:-\p{L}[\p{L}\w]*)*|\[\d+\]|\['[^'.]+'\]|\["[^".]+"\]/uy;

/** Text and expressions in the order written. Throws `invalid_expression`, whose `details.near` is the text at fault. */
export function parseTemplate(text: string): (string | Expr)[] {
  const parts: (string | Expr)[] = [];
  let offset = 0;
  for (let open = text.indexOf("${{"); open !== -1; open = text.indexOf("${{", offset)) {
    if (open > offset) parts.push(text.slice(offset, open));
    const parser = new Parser(text, open + 3);
    parts.push(parser.enclosed());
    offset = parser.offset;
  }
  return offset < text.length ? [...parts, text.slice(offset)] : parts;
}

/** A string that is one `${{ }}` has that expression's type; a longer one is text. */
export function parseString(text: string): Expr {
  const args = parseTemplate(text).map((part): Expr => (typeof part === "string" ? { lit: part } : part));
  return args.length > 1 ? { fn: "concat", args } : (args[0] ?? { lit: "" });
}

export function arrayOf(items: Expr[]): Expr {
  return items.every(isLiteral) ? { lit: items.map(({ lit }) => lit) } : { fn: "array", args: items };
}

export function objectOf(members: [string, Expr][]): Expr {
  const literals = members.flatMap(([key, value]): [string, Json][] => (isLiteral(value) ? [[key, value.lit]] : []));
  if (literals.length === members.length) return { lit: Object.fromEntries(literals) };
  // Sorted, so that the order in which keys are written does not reach the hashes.
  const sorted = members.toSorted(([left], [right]) => (left < right ? -1 : 1));
  return { fn: "object", args: sorted.flatMap(([key, value]) => [{ lit: key }, value]) };
}

/** The members of a list or map that holds expressions; undefined for any other expression. */
export function membersOf(expr: Expr): [string, Expr][] | undefined {
  if (!("fn" in expr)) return undefined;
  if (expr.fn === "array") return expr.args.map((item, index) => [String(index), item]);
  if (expr.fn !== "object") return undefined;
  return pairs(expr.args).map(([key, value]) => [isLiteral(key) ? String(key.lit) : "", value]);
}

function isLiteral(expr: Expr): expr is { lit: Json } {
  return "lit" in expr;
}

/** Source text that parses to the same expression. */
export function printExpr(expr: Expr): string {
  if ("lit" in expr) return JSON.stringify(expr.lit);
  if ("ref" in expr)
    return expr.ref.replace(/\.([^.]+)/g, (dotted, key) => (/^\w+$/.test(key) ? dotted : bracketed(key)));
  const members = membersOf(expr)?.map(([key, value]) => [JSON.stringify(key), printExpr(value)]);
  if (expr.fn === "object") return `{${members?.map((member) => member.join(": ")).join(", ")}}`;
  const args = expr.args.map(printExpr).join(", ");
  return members ? `[${args}]` : `${expr.fn}(${args})`;
}

function bracketed(key: string): string {
  return key.includes("'") ? `["${key}"]` : `['${key}']`;
}

class Parser {
  readonly #text: string;
  offset: number;

  constructor(text: string, offset: number) {
    this.#text = text;
    this.offset = offset;
  }

  enclosed(): Expr {
    const expr = this.#binary(0, 0);
    this.#expect("}}", "an operator or the closing }}");
    return expr;
  }

  #binary(level: number, outerDepth: number): Expr {
    const operators = OPERATORS[level];
    if (operators === undefined) return this.#unary(outerDepth);
    let left = this.#binary(level + 1, outerDepth);
    for (let depth = outerDepth + 1; ; depth++) {
      const fn = operators.find(([symbol]) => this.#take(symbol))?.[1];
      if (fn === undefined) return left;
      left = { fn, args: [left, this.#binary(level + 1, depth)] };
    }
  }

  #unary(depth: number): Expr {
    if (depth > MAX_DEPTH) this.#refuse(`This expression nests more than ${MAX_DEPTH} levels deep.`);
    if (this.#take("!")) return { fn: "not", args: [this.#unary(depth + 1)] };
    if (!this.#take("-")) return this.#primary(depth + 1);
    const operand = this.#unary(depth + 1);
    const isNumber = isLiteral(operand) && typeof operand.lit === "number";
    return isNumber ? { lit: 0 - Number(operand.lit) } : { fn: "sub", args: [{ lit: 0 }, operand] };
  }

  #primary(depth: number): Expr {
    const item = (): Expr => this.#binary(0, depth);
    if (this.#take("[")) return arrayOf(this.#list("]", item));
    if (this.#take("{")) return objectOf([...new Map(this.#list("}", () => [this.#key(), item()] as const))]);
    if (this.#take("(")) {
      const inner = item();
      this.#expect(")");
      return inner;
    }
    const literal = this.#string() ?? this.#number();
    if (literal !== undefined) return { lit: literal };
    const name = this.#match(NAME) ?? this.#unexpected("a value");
    if (["true", "false", "null"].includes(name)) return { lit: JSON.parse(name) };
    if (name === "array" || name === "object" || !this.#take("(")) return this.#reference(name);
    return { fn: name, args: this.#list(")", item) };
  }

  #reference(root: string): Expr {
    const path = [root];
    let member = (root === "steps" && this.#match(STEP_ID)) || this.#match(MEMBER);
    for (; member !== undefined; member = this.#match(MEMBER)) {
      path.push(member.startsWith(".") ? member.slice(1) : member.replace(/^\[['"]?|['"]?\]$/g, ""));
    }
    return { ref: path.join(".") };
  }

  #list<Item>(close: string, read: () => Item): Item[] {
    const items: Item[] = [];
    if (this.#take(close)) return items;
    do items.push(read());
    while (this.#take(","));
    this.#expect(close, `a comma or ${close}`);
    return items;
  }

  #key(): string {
    const key = this.#string() ?? this.#match(NAME) ?? this.#unexpected("a key");
    this.#expect(":");
    return key;
  }

  #string(): string | undefined {
    const quoted = this.#match(STRING);
    if (quoted === undefined) return undefined;
    if (quoted.startsWith("'")) return quoted.slice(1, -1).replaceAll("''", "'");
    try {
      return JSON.parse(quoted);
    } catch {
      this.offset -= quoted.length;
      return this.#refuse("This string has an escape that JSON lacks. Between single quotes a backslash is just that.");
    }
  }

  #number(): number | undefined {
    const digits = this.#match(NUMBER);
    if (digits === undefined) return undefined;
    if (/^\d+$/.test(digits) ? Number.isSafeInteger(Number(digits)) : Number.isFinite(Number(digits)))
      return Number(digits);
    this.offset -= digits.length;
    return this.#refuse(`${digits} cannot be kept exactly as a number. Put it in quotes to keep it as text.`);
  }

  #skipSpace(): void {
    while (SPACE.has(this.#text.charAt(this.offset))) this.offset++;
  }

  #take(symbol: string): boolean {
    // Only looks past spaces: a reference ends at one, so they must still be there if the symbol is not.
    const start = this.offset;
    this.#skipSpace();
    const found = this.#text.startsWith(symbol, this.offset);
    this.offset = found ? this.offset + symbol.length : start;
    return found;
  }

  #match(pattern: RegExp): string | undefined {
    if (pattern !== MEMBER && pattern !== STEP_ID) this.#skipSpace();
    pattern.lastIndex = this.offset;
    const [found] = pattern.exec(this.#text) ?? [];
    this.offset += found?.length ?? 0;
    return found;
  }

  #expect(symbol: string, wanted = symbol): void {
    if (!this.#take(symbol)) this.#unexpected(wanted);
  }

  #unexpected(wanted: string): never {
    this.#skipSpace();
    const [word] = /^\S{1,20}/.exec(this.#text.slice(this.offset)) ?? [];
    return this.#refuse(`Expected ${wanted}, but ${word === undefined ? "the text ends" : `found ${word}`}.`);
  }

  #refuse(message: string): never {
    const near = this.#text.slice(this.offset, this.offset + 40);
    throw new KeelsonError("invalid_expression", { message, details: { near } });
  }
}
