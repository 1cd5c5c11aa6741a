import { KeelsonError } from "../../log/errors.ts";
import { nearest } from "../../log/suggest.ts";
import type { YamlFile, YamlPath } from "../../tools/yaml.ts";
import type { SourceSpan } from "../ir.ts";

/** The first digit of a code is its stage. */
const CODES = {
  syntax: "RF1001",
  unsupported: "RF1002",
  limit: "RF1003",
  shape: "RF2001",
  unknownKey: "RF2002",
  head: "RF2003",
  expression: "RF2004",
  macro: "RF2005",
  callee: "RF2006",
  schema: "RF2007",
  duplicate: "RF3001",
  reference: "RF3002",
  type: "RF3003",
  inputs: "RF3004",
  unhandledUnknown: "RF3005",
  selector: "RF3006",
  unguardedQuestion: "RF3007",
  provider: "RF4001",
  action: "RF4002",
  arguments: "RF4003",
  chain: "RF4004",
  feature: "RF4005",
  secret: "RF4006",
  effect: "RF4007",
} as const;

const STAGES = ["parse", "normalize", "check", "bind"] as const;
const MAX_PER_STAGE = 25;
const SHOWN_COLUMNS = 160;

export type Problem = keyof typeof CODES;

export type Diagnostic = {
  code: string;
  stage: (typeof STAGES)[number];
  severity: "error" | "warning";
  message: string;
  file: string;
  span: SourceSpan;
  /** The line on which the span starts. */
  sourceLine: string;
  /** What a mistyped name probably meant. */
  candidates?: string[];
  hint?: string;
};

export interface MacroUse {
  macro: string;
  path: YamlPath;
}

/** A place in a flow file, with the macro uses that led there, outermost first. */
export interface Place {
  path: YamlPath;
  origin: readonly MacroUse[];
}

export const TOP: Place = { path: [], origin: [] };

export function within(place: Place, ...keys: YamlPath): Place {
  return { path: [...place.path, ...keys], origin: place.origin };
}

export interface Advice {
  hint?: string;
  /** Point at the key instead of its value. */
  part?: "key";
  /** Point at this text inside the value. */
  near?: string;
  /** A name that is not known, and those that are. */
  unknown?: [name: string, known: Iterable<string>];
  severity?: "warning";
}

/** What is wrong with one file. */
export class Diagnostics {
  readonly #file: string;
  readonly #lines: string[];
  readonly #spanOf: YamlFile["spanOf"];
  readonly #found = new Map<string, Diagnostic>();

  constructor(file: string, text: string, spanOf: YamlFile["spanOf"]) {
    this.#file = file;
    this.#lines = text.split(/\r\n?|\n/);
    this.#spanOf = spanOf;
  }

  add(problem: Problem, place: Place, message: string, advice: Advice = {}): void {
    const code = CODES[problem];
    const stage = STAGES[Number(code[2]) - 1] ?? "parse";
    const { severity = "error" } = advice;
    if (this.#of(severity).filter((other) => other.stage === stage).length >= MAX_PER_STAGE) return;
    const span = this.#narrow(this.#spanOf(place.path, advice.part), advice.near);
    const { candidates, listing } = suggest(advice.unknown);
    const hint = [advice.hint, listing, ...place.origin.map((use) => this.#describeUse(use))].filter(Boolean).join(" ");
    this.#found.set(`${span.startLine}:${span.startCol}:${message}`, {
      code,
      stage,
      severity,
      message,
      file: this.#file,
      span,
      sourceLine: this.#lines[span.startLine - 1] ?? "",
      ...(candidates && { candidates }),
      ...(hint && { hint }),
    });
  }

  get warnings(): Diagnostic[] {
    return this.#of("warning");
  }

  /** Throws `invalid_flow` with the errors of the earliest stage that has any, unless that comes after `last`. */
  stopOnErrors(last: Diagnostic["stage"] = "bind"): void {
    const errors = this.#of("error");
    const stages = STAGES.slice(0, STAGES.indexOf(last) + 1);
    const failed = stages.find((stage) => errors.some((error) => error.stage === stage));
    if (failed === undefined) return;
    const diagnostics = errors
      .filter(({ stage }) => stage === failed)
      .sort(({ span: left }, { span: right }) => left.startLine - right.startLine || left.startCol - right.startCol);
    const message = `${this.#file} does not compile.\n\n${formatDiagnostics(diagnostics)}`;
    throw new KeelsonError("invalid_flow", { message, details: { diagnostics } });
  }

  #of(severity: Diagnostic["severity"]): Diagnostic[] {
    return [...this.#found.values()].filter((found) => found.severity === severity);
  }

  #describeUse({ macro, path }: MacroUse): string {
    return `Reached through the macro ${macro} on line ${this.#spanOf(path).startLine}.`;
  }

  #narrow(span: SourceSpan, near: string | undefined): SourceSpan {
    for (let line = span.startLine; near && line <= span.endLine; line++) {
      const index = this.#lines[line - 1]?.indexOf(near, line === span.startLine ? span.startCol - 1 : 0) ?? -1;
      if (index >= 0) return { startLine: line, startCol: index + 1, endLine: line, endCol: index + 1 + near.length };
    }
    return span;
  }
}

function suggest(unknown: Advice["unknown"]): { candidates?: string[]; listing?: string } {
  if (unknown === undefined) return {};
  const known = [...unknown[1]];
  const [name] = unknown;
  const meant = nearest(name.slice(0, 256), known) ?? known.find((candidate) => candidate.endsWith(`.${name}`));
  if (meant !== undefined) return { candidates: [meant] };
  if (known.length === 0) return {};
  return { listing: `Known here: ${known.slice(0, 24).join(", ")}${known.length > 24 ? " and more" : ""}.` };
}

export function formatDiagnostics(diagnostics: readonly Diagnostic[]): string {
  return diagnostics.map(formatDiagnostic).join("\n\n");
}

function formatDiagnostic({ file, span, severity, code, message, sourceLine, candidates, hint }: Diagnostic): string {
  const skipped = span.startCol > SHOWN_COLUMNS - 20 ? span.startCol - 40 : 0;
  const line = sourceLine.slice(skipped, skipped + SHOWN_COLUMNS).replace(/\p{Cc}/gu, " ");
  const start = span.startCol - 1 - skipped;
  const end = Math.min(line.length, span.endLine === span.startLine ? span.endCol - 1 - skipped : line.length);
  const gutter = String(span.startLine);
  return [
    `${file}:${span.startLine}:${span.startCol}: ${severity} ${code}: ${message}`,
    `  ${gutter} | ${line}`,
    `  ${" ".repeat(gutter.length)} | ${" ".repeat(start)}${"^".repeat(Math.max(1, end - start))}`,
    ...(candidates ?? []).map((candidate) => `  Did you mean "${candidate}"?`),
    ...(hint ? [`  ${hint}`] : []),
  ].join("\n");
}
