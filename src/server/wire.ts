// The JSON that crosses the HTTP API. Types only, so that the client stays free of Node.

import type { ForkOptions, ForkResult } from "../engine/fork.ts";
import type { RunRequest, RunState } from "../engine/state.ts";
import type { Definition } from "../kernel/definition.ts";
import type { Json } from "../log/json/value.ts";
import type { Status } from "../store/rows.ts";

export type { TokenPart } from "../engine/tokens.ts";
export type { FlowReport } from "../flow/report/model.ts";
export type { Preview } from "../kernel/preview.ts";
export type { Status } from "../store/rows.ts";
export type { Tally } from "../store/store.ts";
export type { Resolution } from "../workflow/doubt.ts";

/** Something that only a person can settle. */
export type OpenRequest = RunRequest;

/** A run's state as in the library. `output` and `error` are in the log's wire form: see `fromWire`. */
export interface Run extends RunState<Json> {
  error?: Json;
}

export interface RunFilter {
  status?: Status[];
  name?: string;
  kind?: Definition["kind"];
  labels?: Record<string, string>;
  /** null selects runs that have no parent. */
  parentId?: string | null;
  limit?: number;
  cursor?: string;
}

export interface RunPage {
  runs: Run[];
  /** Absent on the last page. */
  cursor?: string;
}

export interface InboxItem {
  /** The top of the tree. Answer the request here. */
  runId: string;
  /** The name of the run's definition. */
  name: string;
  /** When the run last changed. */
  sinceMs: number;
  request: OpenRequest;
}

export interface LoadedDefinition {
  kind: Definition["kind"];
  name: string;
  hash: string;
  description?: string;
  inputSchema?: Json;
}

/** Choices for the next stretch of a run, as in the library. */
export interface Continuation {
  /** The name or hash of a loaded definition, to go on with an edited one. */
  definition?: string;
  stopAt?: string;
  stopAfter?: string;
  allowMutatingReexec?: readonly string[];
  forceReexecute?: readonly string[];
}

export interface ForkRequest extends Omit<ForkOptions, "definition" | "source"> {
  /** The name or hash of a loaded definition, for the fork to go on with. */
  definition?: string;
}

export interface ForkResponse extends ForkResult {
  /** The new run. Absent after a dry run. */
  run?: Run;
}

export interface Capabilities {
  version: string;
  /** The name that this caller's answers are recorded under, when its credentials give one. */
  actor?: string;
}

/** What a run's event stream carries. */
export type StreamItem =
  /** One position of the log. `text` is the stored line: decode it with `keelson/log`. */
  | { type: "event"; position: number; text: string }
  /** The run's state, sent once the stream has caught up and again when the status or the requests change. */
  | { type: "state"; run: Run }
  /** The last item. */
  | { type: "end"; run: Run };

export interface ErrorBody {
  error: { code: string; message: string; hint?: string; details?: Record<string, unknown> };
}

/** The body of a webhook. */
export interface WebhookEvent {
  /** `run.request` has a `request`; `run.blocked` has `run.blocked`. */
  type: "run.request" | "run.blocked";
  run: Pick<Run, "id" | "kind" | "name" | "labels" | "blocked">;
  request?: OpenRequest;
  /** The run's page in the inspector, when the server knows its own address. */
  url?: string;
}
