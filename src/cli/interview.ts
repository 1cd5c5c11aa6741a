import { createInterface } from "node:readline";
import type { RunRequest } from "../engine/state.ts";
import { isKeelsonError } from "../log/errors.ts";
import type { Json } from "../log/json/value.ts";
import type { Cli } from "./cli.ts";
import { jsonArgument } from "./json-argument.ts";
import { answersTo, describeRequest } from "./next-moves.ts";
import { indented } from "./text.ts";

const LETTERS = "abcdef";

/** Puts requests to the person at standard input. */
export class Interview {
  readonly #cli: Cli;
  readonly #lines: AsyncIterator<string, undefined>;

  constructor(cli: Cli) {
    this.#cli = cli;
    // The terminal keeps its own line editing, so that Ctrl-C stays a signal.
    const reader = createInterface({ input: process.stdin, terminal: false, signal: cli.stopSignal() });
    cli.defer(() => reader.close());
    this.#lines = reader[Symbol.asyncIterator]();
  }

  /** Asks until `send` accepts an answer or the request is gone. False if the person gave none. */
  async ask(request: RunRequest, send: (value: Json) => Promise<void>): Promise<boolean> {
    const { output } = this.#cli;
    const choices = new Map(answersTo(request).map((answer, at) => [LETTERS[at], answer]));
    const listed = Array.from(choices, ([letter, answer]) => `    ${letter}) ${JSON.stringify(answer)}`);
    output.note(...describeRequest(request, []), ...listed);
    for (;;) {
      output.notePiece("A letter, JSON or @file; nothing leaves the run parked: ");
      const typed = (await this.#lines.next()).value?.trim();
      if (!typed || !process.stdin.isTTY) output.note("");
      if (!typed) return false;
      try {
        const picked = choices.get(typed.toLowerCase());
        await send(picked === undefined ? ((await jsonArgument("The answer", typed)) ?? null) : picked);
        return true;
      } catch (error) {
        if (!isKeelsonError(error) || !/^(invalid_|unreadable_file|already_decided|unknown_request)/.test(error.code))
          throw error;
        output.note(...indented(error.message));
        if (error.code === "already_decided" || error.code === "unknown_request") return true;
      }
    }
  }
}
