import { KeelsonError } from "../log/errors.ts";
import { compare, isEqual, type Path, valueAt } from "./values.ts";

const MAX_CHARACTERS = 512;

type Operand = { path: Path } | { literal: unknown };
type Comparison = "==" | "!=" | "<" | "<=" | ">" | ">=";

export type Expression =
  | { kind: "||" | "&&"; left: Expression; right: Expression }
  | { kind: "!"; inner: Expression }
  | { kind: Comparison; left: Operand; right: Operand }
  | { kind: "operand"; operand: Operand };

const TOKEN = /\|\||&&|[=!<>]=|-?\d+(?:\.\d+)?|[A-Za-z_]\w*|"(?:[^"\\]|\\["\\/ntr])*"|\S/gu;
const COMPARISON = /^([=!<>]=|[<>])$/;
const NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?$/;
const KEYWORDS = new Map([
  ["true", true],
  ["false", false],
  ["null", null],
]);
const ESCAPES: Record<string, string> = { n: "\n", t: "\t", r: "\r" };

/** Throws `invalid_expression`, with the column. */
export function parseExpression(source: string): Expression {
  const parser = new Parser(source);
  return parser.whole(parser.or());
}

export function parsePath(source: string): Path {
  const parser = new Parser(source);
  return parser.whole(parser.path("a field name"));
}

class Parser {
  readonly #tokens: RegExpExecArray[];
  #next = 0;

  constructor(source: string) {
    if (source.length > 2 * MAX_CHARACTERS || [...source].length > MAX_CHARACTERS) {
      throw new KeelsonError("invalid_expression", { message: `it is longer than ${MAX_CHARACTERS} characters` });
    }
    this.#tokens = [...source.matchAll(TOKEN)];
  }

  whole<Parsed>(parsed: Parsed): Parsed {
    return this.#peek() === "" ? parsed : this.#fail("the end");
  }

  or(): Expression {
    let left = this.#and();
    while (this.#accept("||")) left = { kind: "||", left, right: this.#and() };
    return left;
  }

  path(expected: string): Path {
    const path: (string | number)[] = [this.#name(expected)];
    while (this.#accept(".")) {
      path.push(/^(0|[1-9]\d*)$/.test(this.#peek()) ? Number(this.#take()) : this.#name("a field name or an index"));
    }
    return path;
  }

  #and(): Expression {
    let left = this.#not();
    while (this.#accept("&&")) left = { kind: "&&", left, right: this.#not() };
    return left;
  }

  #not(): Expression {
    if (this.#accept("!")) return { kind: "!", inner: this.#not() };
    if (this.#accept("(")) {
      const inner = this.or();
      return this.#accept(")") ? inner : this.#fail('")"');
    }
    const left = this.#operand();
    if (!COMPARISON.test(this.#peek())) return { kind: "operand", operand: left };
    return { kind: this.#take() as Comparison, left, right: this.#operand() };
  }

  #operand(): Operand {
    const token = this.#peek();
    if (KEYWORDS.has(token)) return { literal: KEYWORDS.get(this.#take()) };
    if (NUMBER.test(token)) return { literal: token.includes(".") ? Number(this.#take()) : BigInt(this.#take()) };
    if (token.length < 2 || !token.startsWith('"'))
      return { path: this.path("a path, number or double-quoted string") };
    const quoted = this.#take().slice(1, -1);
    return { literal: quoted.replace(/\\(.)/g, (_, letter: string) => ESCAPES[letter] ?? letter) };
  }

  #name(expected: string): string {
    return /^[A-Za-z_]/.test(this.#peek()) && !KEYWORDS.has(this.#peek()) ? this.#take() : this.#fail(expected);
  }

  #peek(): string {
    return this.#tokens[this.#next]?.[0] ?? "";
  }

  #take(): string {
    return this.#tokens[this.#next++]?.[0] ?? "";
  }

  #accept(token: string): boolean {
    return this.#peek() === token && this.#take() === token;
  }

  #fail(expected: string): never {
    const token = this.#tokens[this.#next];
    const found = token?.[0] === '"' ? "a string with no end or an unknown escape" : JSON.stringify(token?.[0]);
    const place = token ? `found ${found} at column ${token.index + 1}` : "it ends there";
    throw new KeelsonError("invalid_expression", { message: `expected ${expected}, but ${place}` });
  }
}

/** Never throws: whatever is missing or cannot be compared makes its comparison false. */
export function holds(expression: Expression, value: unknown): boolean {
  switch (expression.kind) {
    case "||":
      return holds(expression.left, value) || holds(expression.right, value);
    case "&&":
      return holds(expression.left, value) && holds(expression.right, value);
    case "!":
      return !holds(expression.inner, value);
    case "operand":
      return read(expression.operand, value) === true;
    default:
      return comparisonHolds(expression.kind, read(expression.left, value), read(expression.right, value));
  }
}

function read(operand: Operand, value: unknown): unknown {
  return "path" in operand ? valueAt(value, operand.path) : operand.literal;
}

function comparisonHolds(comparison: Comparison, left: unknown, right: unknown): boolean {
  if (left === undefined || right === undefined) return false;
  if (comparison === "==" || comparison === "!=") return isEqual(left, right) === (comparison === "==");
  const order = compare(left, right);
  if (order === undefined) return false;
  return order === 0 ? comparison.endsWith("=") : order < 0 === comparison.startsWith("<");
}

export function pathsIn(expression: Expression): Path[] {
  const ofOperand = (operand: Operand): Path[] => ("path" in operand ? [operand.path] : []);
  switch (expression.kind) {
    case "||":
    case "&&":
      return [expression.left, expression.right].flatMap(pathsIn);
    case "!":
      return pathsIn(expression.inner);
    case "operand":
      return ofOperand(expression.operand);
    default:
      return [expression.left, expression.right].flatMap(ofOperand);
  }
}
