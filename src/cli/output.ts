import { styleText } from "node:util";
import { stringifyExact } from "../log/json/write.ts";
import { harmless } from "./text.ts";

export type Tone = "green" | "red" | "yellow" | "dim" | "bold";
/** Colour is kept apart from text, so that text can never carry its own. */
export type Line = string | { text: string; tone: Tone | undefined };

/** Results go to standard output and everything else to standard error. */
export class Output {
  readonly json: boolean;

  constructor(json: boolean) {
    this.json = json;
  }

  print(...lines: Line[]): void {
    write(process.stdout, lines);
  }

  /** Text that may be piped on, so its lines and tabs stay. */
  printText(text: string): void {
    process.stdout.write(`${text.replaceAll("\r\n", "\n").replace(/[^\n\t]+/g, harmless)}\n`);
  }

  note(...lines: Line[]): void {
    write(process.stderr, lines);
  }

  /** Part of a line, for text that is still arriving. */
  notePiece(text: string): void {
    process.stderr.write(harmless(text));
  }

  /** One line of JSON under `--json`, else the lines. */
  result(value: unknown, lines: Line[]): void {
    write(process.stdout, this.json ? [stringifyExact(value)] : lines);
  }

  /** Prints JSON Lines byte for byte, unless a terminal would have to show them. Waits for a slow reader. */
  async printRecords(texts: Iterable<string> | AsyncIterable<string>): Promise<void> {
    for await (const text of texts) {
      if (!process.stdout.write(`${process.stdout.isTTY ? harmless(text) : text}\n`)) await flush(process.stdout);
    }
  }
}

/** Resolves once everything written so far has left the process, or cannot. */
export function flush(stream: NodeJS.WriteStream): Promise<void> {
  return new Promise((resolve) => stream.write("", () => resolve()));
}

function write(stream: NodeJS.WriteStream, lines: Line[]): void {
  const colours = stream.isTTY && stream.hasColors();
  const render = (line: Line): string => {
    if (typeof line === "string") return harmless(line);
    return colours && line.tone ? styleText(line.tone, harmless(line.text), { stream }) : harmless(line.text);
  };
  stream.write(lines.map((line) => `${render(line)}\n`).join(""));
}
