import { LONGEST_TIMEOUT_MS } from "../kernel/clock.ts";
import type { Definition } from "../kernel/definition.ts";
import { toMs } from "../kernel/duration.ts";
import type { Kernel } from "../kernel/kernel.ts";
import type { Preview } from "../kernel/preview.ts";
import { KeelsonError } from "../log/errors.ts";
import { nearest } from "../log/suggest.ts";
import type { Store, Tally } from "../store/store.ts";
import { expectDefinition } from "../workflow/context.ts";
import { Run } from "./handle.ts";
import { type InboxItem, type ListQuery, listRuns, type RunPage, readInbox } from "./list.ts";
import type { PruneOptions, Pruning } from "./prune.ts";
import type { Scheduler, ScheduleState } from "./schedules.ts";
import { type StartOptions, startRun } from "./start.ts";
import type { Verification } from "./verify.ts";

interface Parts {
  /** Without the codec and the large values, for work on stored bytes. */
  bareStore: Store;
  scheduler: Scheduler;
  closeStore(): Promise<void>;
}

/** Input may be left out when the definition takes none. */
type StartArguments<Input> = undefined extends Input
  ? [input?: Input, options?: StartOptions]
  : [input: Input, options?: StartOptions];

/** What `open` gives. */
export class Engine {
  /** @internal */
  readonly kernel: Kernel;
  /** @internal */
  readonly bareStore: Store;
  readonly #parts: Parts;
  #closing: Promise<void> | undefined;

  /** @internal */
  constructor(kernel: Kernel, parts: Parts) {
    this.kernel = kernel;
    this.bareStore = parts.bareStore;
    this.#parts = parts;
  }

  /** Resolves once the run is on disk. A loaded definition may be given by its name or hash. */
  async start<Input = unknown, Output = unknown>(
    definition: Definition<Input, Output> | string,
    ...[input, options = {}]: NoInfer<StartArguments<Input>>
  ): Promise<Run<Output>> {
    const found = typeof definition === "string" ? this.definition(definition) : expectDefinition(definition);
    return this.run(await startRun(this.kernel, found, input, options));
  }

  run<Output = unknown>(id: string): Run<Output> {
    return new Run(this.kernel, String(id));
  }

  list(query: ListQuery = {}): Promise<RunPage> {
    return listRuns(this.kernel, query);
  }

  /** Everything that needs a person. */
  inbox(): Promise<InboxItem[]> {
    return readInbox(this.kernel);
  }

  /** Runs and spend by UTC day, definition and status. */
  tally(createdFromMs = 0): Promise<Tally[]> {
    return this.kernel.store.tally(createdFromMs);
  }

  /** Evidence or a stored definition, by its hash. */
  blob(hash: string): Promise<Uint8Array | undefined> {
    return this.kernel.store.blob(hash);
  }

  definitions(): Definition[] {
    return this.kernel.registry.definitions();
  }

  /** Adds a definition, or replaces the one with its name. */
  load(definition: Definition): void {
    this.kernel.load(expectDefinition(definition));
    this.kernel.registry.unbindAll(definition);
  }

  /** Previews every unfinished run of a definition against this version of it: a gate for deploys. */
  async checkRuns(definition: Definition): Promise<Preview[]> {
    return (await import("./check-runs.ts")).checkRuns(this.kernel, expectDefinition(definition));
  }

  /** Every schedule that any process has declared in this store. */
  schedules(): Promise<ScheduleState[]> {
    return this.#parts.scheduler.list();
  }

  /** Stores one run's log, a JSON array or JSON Lines, to be read but not resumed. */
  async import(log: string): Promise<Run> {
    return this.run(await (await import("./import.ts")).importLog(this.kernel, log));
  }

  /** Checks every run's hash chain, blobs and summary. `repair` rebuilds wrong summaries from their logs. */
  async verify({ repair = false }: { repair?: boolean } = {}): Promise<Verification> {
    return (await import("./verify.ts")).verifyStore(this.kernel, repair);
  }

  /** Writes a consistent copy of a SQLite store to a new file, while runs go on. */
  async backup(path: string): Promise<void> {
    return (await import("./backup.ts")).backUp(this.bareStore, path);
  }

  /** Deletes runs that ended long enough ago and that nothing needs any more. */
  async prune(options: PruneOptions): Promise<Pruning> {
    return (await import("./prune.ts")).prune(this.kernel, options);
  }

  /** Starts nothing new, gives calls in flight `graceMs` (default 10,000) to finish, and gives every run back. */
  async close({ graceMs = 10_000 }: { graceMs?: number } = {}): Promise<void> {
    const stopping = this.kernel.close(graceMs > LONGEST_TIMEOUT_MS ? LONGEST_TIMEOUT_MS : toMs(graceMs));
    this.#closing ??= Promise.all([this.#parts.scheduler.stop(), stopping]).then(this.#parts.closeStore);
    return this.#closing;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  /** @internal */
  definition(name: string): Definition {
    const loaded = this.definitions();
    const found = loaded.findLast((one) => one.name === name || one.driver.hash === name || one.driver.key === name);
    if (found) return found;
    const names = [...new Set(loaded.map((definition) => definition.name))];
    const meant = nearest(name.slice(0, 200), names);
    throw new KeelsonError("unknown_definition", {
      message: `No definition is loaded under the name or hash ${JSON.stringify(name.slice(0, 200))}.`,
      hint: meant ? `Did you mean "${meant}"?` : `Loaded: ${names.join(", ") || "none"}.`,
    });
  }
}
