// The JSON that crosses the HTTP API. Types only, so that the client stays free of Node.

import type { Definition } from "../kernel/definition.ts";
import type { Block } from "../kernel/detail.ts";
import type { Request, Verdict } from "../kernel/vocabulary.ts";
import type { Json } from "../log/json/value.ts";
import type { Status } from "../store/rows.ts";

export type { FlowReport } from "../flow/report/model.ts";
export type { Preview } from "../kernel/preview.ts";
export type { Status } from "../store/rows.ts";
export type { Tally } from "../store/store.ts";

/** Something that only a person can settle. */
export type OpenRequest = Request;

/** A run's state as in the library. `output` and `error` are in the log's wire form: see `fromWire`. */
export interface Run {
  id: string;
  kind: string;
  name: string;
  /** The hash of its definition. */
  definition: string;
  status: Status;
  reason?: string;
  verdict?: Verdict;
  output?: Json;
  error?: Json;
  requests: OpenRequest[];
  blocked?: Block;
  labels: Record<string, string>;
  parentId?: string | null;
  createdAtMs: number;
  updatedAtMs: number;
  wakeAtMs?: number | null;
  tokens: number;
  costUsd: number;
  /** How many events its log has. */
  length: number;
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

export type Resolution = { output: unknown } | { error: unknown } | { retry: true };

/** Choices for the next stretch of a run. */
export interface Continuation {
  /** The name or hash of a loaded definition, to go on with an edited one. */
  definition?: string;
  stop_at?: string;
  stop_after?: string;
  allow_mutating_reexec?: string[];
  force_reexecute?: string[];
}

export interface ForkRequest {
  from_node?: string;
  position?: number;
  acknowledge_writes?: number[] | "all";
  dry_run?: boolean;
  run_id?: string;
  definition?: string;
}

export interface ForkResponse {
  /** The new run. Absent after a dry run. */
  run?: Run;
  /** The first position that is not copied. */
  position: number;
  /** Writes that the fork would send again. */
  hazards: { position: number; tool: string; input: Json }[];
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
