import { createRequire } from "node:module";
import type { AliasEvent, Event, MappingEvent, ScalarEvent, SequenceEvent, YAMLException } from "js-yaml";
import { KeelsonError } from "../log/errors.ts";
import { setOwn } from "../log/json/object.ts";
import type { Json, JsonObject } from "../log/json/value.ts";

export const YAML_LIMITS = { bytes: 1024 * 1024, depth: 64, nodes: 65_536, expandedCharacters: 8 * 1024 * 1024 };

export type YamlPath = readonly (string | number)[];

/** Lines and columns count from 1, and the end is exclusive. */
type Span = { startLine: number; startCol: number; endLine: number; endCol: number };

export interface YamlFile {
  value: Json;
  /** Where the value at a path is written, or its key. A path that is not there gives the nearest place above it. */
  spanOf(path: YamlPath, part?: "key" | "value"): Span;
}

/** The `details` of an `invalid_yaml` error. */
export type YamlFault = { kind: "syntax" | "unsupported" | "limit"; reason: string; file: string; span: Span };

type Range = { start: number; end: number };
/** What a value comes to with its aliases written out. */
type Sizes = Pick<typeof YAML_LIMITS, "bytes" | "nodes">;
type Weight = { nodes: number; characters: number; height: number };
type Node = Range & { value: Json; weight: Weight; children?: Map<string, { key?: Range; node: Node }> };

const require = createRequire(import.meta.url);

/** Reads YAML that holds JSON data. Aliases work; tags, merge keys and repeated keys throw `invalid_yaml`. */
export function parseYaml(text: string, file: string, limits: Partial<Sizes> = {}): YamlFile {
  const reader = new Reader(text, file, { ...YAML_LIMITS, ...limits });
  const root = reader.document();
  return { value: root.value, spanOf: (path, part) => reader.span(rangeOf(root, path, part)) };
}

function rangeOf(root: Node, path: YamlPath, part = "value"): Range {
  let place: { key?: Range; node: Node } = { node: root };
  for (const step of path) {
    const child = place.node.children?.get(String(step));
    if (child === undefined) return place.key ?? place.node;
    place = child;
  }
  return (part === "key" || place.node.start === place.node.end ? place.key : undefined) ?? place.node;
}

class Reader {
  readonly #yaml: typeof import("js-yaml") = require("js-yaml");
  readonly #text: string;
  readonly #file: string;
  readonly #limits: Sizes;
  readonly #lineStarts: number[];
  readonly #anchors = new Map<string, Node>();
  readonly #total = { nodes: 0, characters: 0 };
  #events: Event[] = [];
  #next = 0;
  /** Where the last thing read ends. An empty value has no place of its own. */
  #offset = 0;

  constructor(text: string, file: string, limits: Sizes) {
    this.#limits = limits;
    this.#text = text;
    this.#file = file;
    this.#lineStarts = [0];
    if (Buffer.byteLength(text) > limits.bytes)
      this.#refuse("limit", 0, `The file is larger than ${limits.bytes / 2 ** 20} MiB.`, "Split it.");
    for (const { index, 0: ending } of text.matchAll(/\r\n?|\n/g)) this.#lineStarts.push(index + ending.length);
  }

  document(): Node {
    this.#events = this.#parse();
    if (this.#events.length === 0)
      return { start: 0, end: 0, value: null, weight: { nodes: 0, characters: 0, height: 0 } };
    this.#next = 1;
    const root = this.#node(0);
    if (this.#events.length > this.#next + 1) {
      this.#refuse("unsupported", root.end, "The file holds more than one document.", "Keep one to a file.");
    }
    return root;
  }

  span({ start, end }: Range): Span {
    let last = end;
    while (last > start && /\s/.test(this.#text.charAt(last - 1))) last--;
    const [[startLine, startCol], [endLine, endCol]] = [this.#position(start), this.#position(last)];
    return { startLine, startCol, endLine, endCol };
  }

  #position(offset: number): [line: number, column: number] {
    let [low, high] = [0, this.#lineStarts.length];
    while (high - low > 1) {
      const middle = (low + high) >> 1;
      if ((this.#lineStarts[middle] ?? 0) <= offset) low = middle;
      else high = middle;
    }
    return [low + 1, offset - (this.#lineStarts[low] ?? 0) + 1];
  }

  #parse(): Event[] {
    try {
      // The parser's own limit only has to protect its stack.
      return this.#yaml.parseEvents(this.#text, { maxDepth: 2 * YAML_LIMITS.depth });
    } catch (error) {
      const { reason, mark } = error as YAMLException;
      if (mark === undefined) throw error;
      if (reason.includes("maxDepth")) this.#refuseDepth(mark.position);
      const line = this.#text.slice(this.#lineStarts[mark.line], this.#lineStarts[mark.line + 1]);
      return this.#refuse("syntax", mark.position, `This is not YAML: ${reason}.`, syntaxHint(line, this.#text));
    }
  }

  #node(depth: number): Node {
    const { EVENT_ID } = this.#yaml;
    const event = this.#events[this.#next++] as AliasEvent | ScalarEvent | SequenceEvent | MappingEvent;
    const anchor = event.anchorStart < 0 ? undefined : this.#text.slice(event.anchorStart, event.anchorEnd);
    if (event.type === EVENT_ID.ALIAS) return this.#alias(event, anchor ?? "", depth);
    if (event.tagStart >= 0) {
      const hint = 'Remove the tag, or quote text that starts with "!".';
      this.#refuse("unsupported", event.tagStart, "YAML tags are not supported.", hint);
    }
    const node = event.type === EVENT_ID.SCALAR ? this.#scalar(event) : this.#collection(event, depth);
    if (anchor !== undefined) this.#anchors.set(anchor, node);
    return node;
  }

  #alias({ anchorStart, anchorEnd: end }: AliasEvent, name: string, depth: number): Node {
    const start = anchorStart - 1;
    const target = this.#anchors.get(name);
    if (target === undefined) {
      this.#refuse(
        "syntax",
        start,
        `No anchor &${name} ends before this alias.`,
        'Add it, or quote text that starts with "*".',
      );
    }
    if (depth + target.weight.height > YAML_LIMITS.depth) this.#refuseDepth(start);
    this.#count(target.weight, end);
    return { ...target, start, end, value: structuredClone(target.value) };
  }

  #collection(event: SequenceEvent | MappingEvent, depth: number): Node {
    const { EVENT_ID, COLLECTION_STYLE } = this.#yaml;
    if (depth >= YAML_LIMITS.depth) this.#refuseDepth(event.start);
    const before = { ...this.#total };
    const children: NonNullable<Node["children"]> = new Map();
    const value: Json[] | JsonObject = event.type === EVENT_ID.MAPPING ? {} : [];
    let height = 0;
    this.#count({ nodes: 1, characters: 0 }, event.start);
    while (this.#events[this.#next]?.type !== EVENT_ID.POP) {
      const key = event.type === EVENT_ID.MAPPING ? this.#key(children) : undefined;
      const node = this.#node(depth + 1);
      children.set(key?.name ?? String(children.size), { key, node });
      if (Array.isArray(value)) value.push(node.value);
      else setOwn(value, key?.name ?? "", node.value);
      height = Math.max(height, node.weight.height);
    }
    this.#next++;
    if (event.style === COLLECTION_STYLE.FLOW) this.#passBracket();
    const weight = {
      nodes: this.#total.nodes - before.nodes,
      characters: this.#total.characters - before.characters,
      height: height + 1,
    };
    return { start: event.start, end: this.#offset, value, weight, children };
  }

  /** The parser does not say where a collection ends. */
  #passBracket(): void {
    const closing = /[[{]?[\s,:]*[\]}]/y;
    closing.lastIndex = this.#offset;
    if (closing.test(this.#text)) this.#offset = closing.lastIndex;
  }

  #key(siblings: Map<string, unknown>): Range & { name: string } {
    const event = this.#events[this.#next++];
    if (event?.type !== this.#yaml.EVENT_ID.SCALAR) {
      this.#refuse("unsupported", this.#offset, "A key must be plain text.", "Quote text that starts with { or [.");
    }
    const { start, end, text: name, isPlain } = this.#scalarText(event);
    if (name === "<<" && isPlain) {
      this.#refuse(
        "unsupported",
        start,
        "Merge keys (<<) are not supported.",
        "Write the keys out, or alias the whole value.",
      );
    }
    if (siblings.has(name)) this.#refuse("syntax", start, `The key "${name}" appears twice.`, "Remove one of them.");
    return { start, end, name };
  }

  #scalar(event: ScalarEvent): Node {
    const { start, end, text, isPlain } = this.#scalarText(event);
    const value = (isPlain ? this.#yaml.CORE_SCHEMA.resolveImplicitScalarTag(text).value : text) as Json;
    if (typeof value === "number" && !isExact(value, text)) {
      this.#refuse(
        "unsupported",
        start,
        `${text} cannot be kept exactly as a number.`,
        "Put it in quotes to keep it as text.",
      );
    }
    return { start, end, value, weight: { nodes: 1, characters: text.length, height: 0 } };
  }

  #scalarText(event: ScalarEvent): Range & { text: string; isPlain: boolean } {
    const { PLAIN, SINGLE_QUOTED, DOUBLE_QUOTED } = this.#yaml.SCALAR_STYLE;
    const quote = event.style === SINGLE_QUOTED || event.style === DOUBLE_QUOTED ? 1 : 0;
    const start = event.valueStart < 0 ? this.#offset : event.valueStart - quote;
    const end = event.valueStart < 0 ? this.#offset : event.valueEnd + quote;
    const text = this.#yaml.getScalarValue(this.#text, event);
    this.#count({ nodes: 1, characters: text.length }, end);
    return { start, end, text, isPlain: event.style === PLAIN };
  }

  #count({ nodes, characters }: Omit<Weight, "height">, offset: number): void {
    this.#offset = offset;
    this.#total.nodes += nodes;
    this.#total.characters += characters;
    const most = this.#limits.nodes;
    if (this.#total.nodes <= most && this.#total.characters <= YAML_LIMITS.expandedCharacters) return;
    const excess =
      this.#total.nodes > most
        ? `has more than ${most.toLocaleString("en-US")} keys and values`
        : "is larger than 8 MiB";
    this.#refuse(
      "limit",
      offset,
      `With any aliases written out, the file ${excess}.`,
      "Split it, or use fewer aliases.",
    );
  }

  #refuseDepth(offset: number): never {
    return this.#refuse("limit", offset, "The file nests more than 64 levels deep.", "Flatten it.");
  }

  #refuse(kind: YamlFault["kind"], offset: number, reason: string, hint: string): never {
    const details: YamlFault = { kind, reason, file: this.#file, span: this.span({ start: offset, end: offset }) };
    const message = `${this.#file}:${details.span.startLine}:${details.span.startCol}: ${reason}`;
    throw new KeelsonError("invalid_yaml", { message, hint, details });
  }
}

/** A leading zero marks a postcode or an account number, which would silently lose it. */
function isExact(value: number, text: string): boolean {
  return /^[-+]?\d+$/.test(text) ? Number.isSafeInteger(value) && !/^0\d/.test(text) : Number.isFinite(value);
}

function syntaxHint(line: string, text: string): string {
  if (text.trimStart().startsWith("```")) return "Remove the Markdown fence (```) around the YAML.";
  if (/:\u00a0|^ *\u00a0/m.test(text)) return "The file has a no-break space (U+00A0) where YAML needs a plain one.";
  if (/^ *\t/.test(line)) return "Indent with spaces: YAML does not allow tabs there.";
  if (line.includes("${{")) return 'Put quotes around a ${{ }} that is inside { } or [ ], or that holds ": ".';
  return 'Check the indentation, and put quotes around text that holds ": " or " #" or starts with a symbol.';
}
