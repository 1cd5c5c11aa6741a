import type { Option } from "commander";
import type { Engine } from "../../engine/engine.ts";
import type { OpenOptions } from "../../engine/open.ts";
import type { Definition } from "../../kernel/definition.ts";
import { KeelsonError } from "../../log/errors.ts";
import type { Json, JsonObject } from "../../log/json/value.ts";
import type { Cli } from "../cli.ts";
import type { Line } from "../output.ts";

/** What a module may export beside its definitions. */
export type Settings = Pick<OpenOptions, "queues" | "schedules" | "codec" | "secrets">;

export interface LoadContext<Flags = object> {
  cli: Cli;
  /** All the verb's flags. A loader reads its own. */
  flags: Flags;
  /** With `inspect` nothing will be dispatched, so a key or a permission may be missing. */
  purpose: "run" | "inspect";
  /** For a file that is given to an existing run: what that run recorded when it began. */
  memory?: Json;
}

/** What a file gave. */
export interface Loaded {
  /** A file of data gives its own definition first. */
  definitions: Definition[];
  /** The one that `run` starts without `--name`, when there are several. */
  preferred?: Definition;
  settings?: Settings;
  /** Recorded with a run and handed back to `revive`. It must hold no secret. */
  memory?: Json;
  /** A new run's input, from the value of `--input` and the loader's own flags. */
  input?(given: Json | undefined): Json | undefined;
  /** What `check` adds to the name and hash. With `alone`, the lines are all that it prints. */
  report?: { lines: Line[]; json: JsonObject; alone?: boolean };
}

/** Where a run came from. */
export interface Origin {
  /** The absolute path of FILE. Undefined if the run was not started from the command line. */
  path: string | undefined;
  memory: Json | undefined;
  /** The hash of the run's definition, and an engine that can read its stored documents. */
  hash: string;
  runId: string;
  engine: Engine;
}

/** Turns one kind of file into definitions. Every verb that takes a file imports it, so it loads heavy parts lazily. */
export interface Loader<Flags = never> {
  /** For every verb that loads a file. */
  options?: Option[];
  /** For `run` alone. */
  runOptions?: Option[];
  /** For `check` alone. */
  checkOptions?: Option[];
  /** Whatever must be closed afterwards goes to `cli.defer`. */
  load(path: string, context: LoadContext<Flags>): Promise<Loaded>;
  /** The definition that a run was started with, whatever has become of its file. */
  revive(origin: Origin, context: LoadContext<Flags>): Promise<Loaded>;
}

export function notStored(cli: Cli, runId: string): KeelsonError {
  return new KeelsonError("unknown_definition", {
    message: `Run ${runId} was started from code, which is not in the store.`,
    hint: `Give a module that exports its definition: ${cli.commandOn("resume", [runId, "FILE"])}`,
  });
}
