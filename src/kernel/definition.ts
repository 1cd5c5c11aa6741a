import type { Json } from "../log/json/value.ts";
import type { OwnedRun } from "./owned-run.ts";
import type { Preview } from "./preview.ts";
import type { RunView, Segment } from "./run-view.ts";
import type { Supervision } from "./services.ts";
import type { Vocabulary } from "./vocabulary.ts";

/** Something that can be run: a workflow, an agent, a graph or a flow. */
export interface Definition<Input = unknown, Output = unknown> {
  readonly kind: "workflow" | "agent" | "graph" | "flow";
  readonly name: string;
  readonly description?: string;
  /** The engine's side of the definition. It is not part of the public surface. */
  readonly driver: Driver;
  /** Never set. It carries the types of input and output. */
  readonly types?: { input: Input; output: Output };
}

export interface Driver<Event = unknown> {
  readonly vocabulary: Vocabulary<Event>;
  /** What survives an edit, such as "agent:triage". A run goes to the loaded definition with its hash, else its key. */
  readonly key: string;
  readonly hash: string;
  /** A JSON Schema of the input, for models and forms. */
  inputSchema?(): Json;
  /** The definition as data, stored with each run's tree and read back with `run.document(hash)`. */
  readonly documents?: readonly { hash: string; text: string }[];
  /** Definitions that runs of this one may start. */
  readonly children?: readonly Definition[];
  /** The first event of a new run. It throws for input that does not fit. `input` is in wire form. */
  begin(start: {
    runId: string;
    input: Json;
    labels: Record<string, string>;
    supervise?: Supervision;
    segment?: Segment;
  }): Event;
  /** Carries the run on from its history, to `run.finish` or `run.rest`. A throw blocks the run with that reason. */
  drive(run: OwnedRun<Event>): Promise<void>;
  /** What `drive` would do, with nothing dispatched and nothing stored. */
  preview(run: RunView<Event>): Promise<Preview>;
}

export function isDefinition(value: unknown): value is Definition {
  return typeof (value as Partial<Definition> | null | undefined)?.driver?.drive === "function";
}
