import { createRequire } from "node:module";
import type { Document, Node, Pair, Scalar } from "yaml";
import { KeelsonError } from "../log/errors.ts";
import type { Json } from "../log/json/value.ts";

export const YAML_LIMITS = { bytes: 1024 * 1024, depth: 64, nodes: 65_536, expandedCharacters: 8 * 1024 * 1024 };

export type YamlPath = readonly (string | number)[];

/** Lines and columns count from 1, and the end is exclusive. */
export type Span = { startLine: number; startCol: number; endLine: number; endCol: number };

export interface YamlFile {
  value: Json;
  /** Where the value at a path is written, or its key. A path that is not there gives the nearest place above it. */
  spanOf(path: YamlPath, part?: "key" | "value"): Span;
}

/** The `details` of an `invalid_yaml` error. */
export type YamlFault = { kind: "syntax" | "unsupported" | "limit"; reason: string; file: string; span: Span };

type Yaml = typeof import("yaml");
type Refuse = (kind: YamlFault["kind"], range: readonly number[], reason: string, hint: string) => never;

const require = createRequire(import.meta.url);

/** Reads YAML that holds JSON data. Aliases work; tags, merge keys and repeated keys throw `invalid_yaml`. */
export function parseYaml(text: string, file: string): YamlFile {
  const yaml: Yaml = require("yaml");
  const lines = new yaml.LineCounter();
  const toSpan = ([start = 0, end = start]: readonly number[]): Span => {
    let last = end;
    while (last > start && /\s/.test(text.charAt(last - 1))) last--;
    const [from, to] = [lines.linePos(start), lines.linePos(last)];
    return { startLine: from.line || 1, startCol: from.col || 1, endLine: to.line || 1, endCol: to.col || 1 };
  };
  const refuse: Refuse = (kind, range, reason, hint) => {
    const details: YamlFault = { kind, reason, file, span: toSpan(range) };
    const message = `${file}:${details.span.startLine}:${details.span.startCol}: ${reason}`;
    throw new KeelsonError("invalid_yaml", { message, hint, details });
  };
  if (Buffer.byteLength(text) > YAML_LIMITS.bytes) refuse("limit", [], "The file is larger than 1 MiB.", "Split it.");
  const document = compose(yaml, text, lines.addNewLine, refuse);
  const reader = new Reader(yaml, refuse);
  return {
    value: reader.read(document.contents, 0),
    spanOf: (path, part) => toSpan(reader.rangeOf(document, path, part)),
  };
}

/** Feeds the parser by hand, so that it stops at a limit instead of building the whole tree first. */
function compose(yaml: Yaml, text: string, onNewLine: (offset: number) => void, refuse: Refuse): Document.Parsed {
  const parser = new yaml.Parser(onNewLine);
  const tokens = [];
  let entries = 0;
  onNewLine(0);
  for (const lexeme of new yaml.Lexer().lex(text)) {
    tokens.push(...parser.next(lexeme));
    if (lexeme === "," || lexeme === "-" || lexeme === ":") entries++;
    if (entries > YAML_LIMITS.nodes) refuseCount([parser.offset], refuse);
    // Besides the open collections, the stack holds the document and one scalar.
    if (parser.stack.length > YAML_LIMITS.depth + 2) refuseDepth([parser.offset], refuse);
  }
  tokens.push(...parser.end());
  // The library's own test for repeated keys is quadratic.
  const composer = new yaml.Composer({ schema: "core", merge: false, uniqueKeys: false, intAsBigInt: true });
  const [document, second] = composer.compose(tokens, true, text.length);
  if (second) refuse("unsupported", [second.range[0]], "The file holds more than one document.", "Keep one to a file.");
  const [error] = document?.errors ?? [];
  if (error) refuse("syntax", error.pos, `${error.message}.`, syntaxHint(error.code, text, error.pos[0]));
  return document as Document.Parsed;
}

function syntaxHint(code: string, text: string, offset: number): string {
  const line = text.slice(text.lastIndexOf("\n", offset) + 1).split("\n", 1)[0] ?? "";
  if (code === "TAB_AS_INDENT" || /^ *\t/.test(line)) return "Indent with spaces: YAML does not allow tabs there.";
  if (line.includes("${{")) return 'Put quotes around a ${{ }} that is inside { } or [ ], or that holds ": ".';
  return 'Check the indentation, and put quotes around text that holds ": " or " #" or starts with a symbol.';
}

function refuseCount(range: readonly number[], refuse: Refuse): never {
  const reason = "The file has more than 65,536 keys and values, counting each alias as all that it stands for.";
  return refuse("limit", range, reason, "Split it, or use fewer aliases.");
}

function refuseDepth(range: readonly number[], refuse: Refuse): never {
  return refuse("limit", range, "The file nests more than 64 levels deep.", "Flatten it. An alias cannot hold itself.");
}

class Reader {
  readonly #yaml: Yaml;
  readonly #refuse: Refuse;
  readonly #anchors = new Map<string, Node>();
  readonly #aliased = new Map<Node, Node>();
  readonly #members = new Map<Node, Map<string, Pair>>();
  readonly #seen = new Set<Node>();
  #count = 0;
  #characters = 0;

  constructor(yaml: Yaml, refuse: Refuse) {
    this.#yaml = yaml;
    this.#refuse = refuse;
  }

  read(node: unknown, depth: number): Json {
    if (!this.#yaml.isNode(node)) return null;
    const range = node.range ?? [];
    if (this.#yaml.isAlias(node)) return this.read(this.#target(node, node.source), depth);
    if (++this.#count > YAML_LIMITS.nodes) refuseCount(range, this.#refuse);
    if (node.tag)
      this.#refuse(
        "unsupported",
        range,
        "YAML tags are not supported.",
        'Remove the tag, or quote text that starts with "!".',
      );
    if (node.anchor && !this.#seen.has(node)) this.#anchors.set(node.anchor, node);
    if (node.anchor) this.#seen.add(node);
    if (this.#yaml.isScalar(node)) return this.#scalar(node);
    if (depth >= YAML_LIMITS.depth) refuseDepth(range, this.#refuse);
    if (this.#yaml.isSeq(node)) return node.items.map((item) => this.read(item, depth + 1));
    const members = new Map<string, Pair>();
    this.#members.set(node, members);
    return Object.fromEntries(
      node.items.map((pair) => [this.#key(pair, members, range), this.read(pair.value, depth + 1)]),
    );
  }

  rangeOf(document: Document, path: YamlPath, part = "value"): readonly number[] {
    let node = document.contents;
    let key: Node | null = null;
    for (const step of path) {
      const parent = node && (this.#aliased.get(node) ?? node);
      const pair = parent ? this.#members.get(parent)?.get(String(step)) : undefined;
      const child = this.#yaml.isSeq(parent) ? parent.items[Number(step)] : (pair?.value ?? pair?.key);
      if (!this.#yaml.isNode(child)) return (key ?? node)?.range ?? [];
      [node, key] = [child, (pair?.key as Node | undefined) ?? null];
    }
    return ((part === "key" ? key : null) ?? node)?.range ?? [];
  }

  #target(alias: Node, name: string): Node {
    const target = this.#aliased.get(alias) ?? this.#anchors.get(name);
    if (!target)
      this.#refuse(
        "syntax",
        alias.range ?? [],
        `No anchor &${name} comes before this alias.`,
        'Add it, or quote text that starts with "*".',
      );
    this.#aliased.set(alias, target);
    return target;
  }

  #key(pair: Pair, members: Map<string, Pair>, mapRange: readonly number[]): string {
    const { key } = pair;
    if (!this.#yaml.isScalar(key))
      this.#refuse("unsupported", mapRange, "A key must be plain text.", "Quote text that starts with { or [.");
    const range = key.range ?? [];
    const name = key.source ?? "";
    this.#count++;
    this.#countText(key);
    if (name === "<<" && key.type === "PLAIN") {
      this.#refuse(
        "unsupported",
        range,
        "Merge keys (<<) are not supported.",
        "Write the keys out, or alias the whole value.",
      );
    }
    if (members.has(name)) this.#refuse("syntax", range, `The key "${name}" appears twice.`, "Remove one of them.");
    members.set(name, pair);
    return name;
  }

  #countText({ source = "", range }: Scalar): void {
    this.#characters += source.length;
    if (this.#characters <= YAML_LIMITS.expandedCharacters) return;
    this.#refuse(
      "limit",
      range ?? [],
      "With its aliases written out, the file is larger than 8 MiB.",
      "Use fewer aliases.",
    );
  }

  #scalar(scalar: Scalar): Json {
    const { value, source = "", range } = scalar;
    this.#countText(scalar);
    if (typeof value !== "bigint" && typeof value !== "number") return value as Json;
    const number = Number(value);
    // A leading zero marks a postcode or an account, which would silently lose it.
    const isExact =
      typeof value === "bigint" ? Number.isSafeInteger(number) && !/^0\d/.test(source) : Number.isFinite(number);
    if (isExact) return number;
    return this.#refuse(
      "unsupported",
      range ?? [],
      `${source} cannot be kept exactly as a number.`,
      "Put it in quotes to keep it as text.",
    );
  }
}
