import { InvalidArgumentError, Option } from "commander";
import { toMs } from "../kernel/duration.ts";
import { KeelsonError } from "../log/errors.ts";
import type { Cli } from "./cli.ts";

export const EXIT = { ok: 0, failed: 1, unknown: 2, parked: 3, usage: 64, refused: 70, interrupted: 130 } as const;

export interface Verb<Args extends unknown[] = never, Flags = never> {
  /** Commander's syntax (`<id>`, `[file]`, `<files...>`) and the help for each. */
  arguments?: Record<string, string>;
  options?: Option[];
  /** Whole command lines, shown by `--help`. */
  examples: string[];
  /** Resolves to the exit code. */
  run(cli: Cli, args: Args, flags: Flags): Promise<number>;
}

/** A flag that may be given many times. Its value is the list. */
export function repeatable(flags: string, help: string, parse: (text: string) => string = String): Option {
  return new Option(flags, `${help} (repeatable)`).argParser((text, earlier: string[] = []) => [
    ...earlier,
    parse(text),
  ]);
}

export function wholeNumber(flags: string, help: string): Option {
  return new Option(flags, help).argParser((text) => {
    if (!/^\d{1,15}$/.test(text)) throw new InvalidArgumentError("Give a whole number.");
    return Number(text);
  });
}

/** Reads repeated `key=value` flags. */
export function keyValues(flag: string, pairs: string[] = []): Record<string, string> {
  return Object.fromEntries(
    pairs.map((pair) => {
      const at = pair.indexOf("=");
      if (at < 1)
        throw usageError(`${flag} takes key=value, and was given "${pair}".`, `For example: ${flag} team=billing`);
      return [pair.slice(0, at), pair.slice(at + 1)];
    }),
  );
}

export function usageError(message: string, hint: string): KeelsonError {
  return new KeelsonError("usage", { message, hint });
}

/** Its value is in milliseconds. */
export function duration(flags: string, help: string): Option {
  return new Option(flags, help).argParser((text) => {
    try {
      return toMs(text);
    } catch {
      throw new InvalidArgumentError("Give a number and a unit, such as 250ms, 30s, 5m, 2h or 7d.");
    }
  });
}
