import type { Definition } from "../kernel/definition.ts";
import { type Block, readDetail, storeSummary } from "../kernel/detail.ts";
import type { Kernel } from "../kernel/kernel.ts";
import { openRequests } from "../kernel/requests.ts";
import type { Request, RunResult, Verdict } from "../kernel/vocabulary.ts";
import { isJsonObject, type JsonObject } from "../log/json/value.ts";
import { fromWire } from "../log/value-codec.ts";
import { hasEnded, type RunRow, type Status } from "../store/rows.ts";
import { unsettledClaims } from "./abandoned-claims.ts";
import { IMPORTED, isOrphan } from "./find-run.ts";
import { runsBelow } from "./tree.ts";
import { refold } from "./vocabularies.ts";

export interface RunRequest extends Request {
  /** The run that asks. For a run below the one in view, `id` starts with this and a slash. */
  runId: string;
}

export interface RunState<Output = unknown> {
  id: string;
  kind: Definition["kind"];
  name: string;
  /** The hash of its definition. */
  definition: string;
  status: Status;
  /** What it waits for, or why it ended as it did. */
  reason?: string;
  verdict?: Verdict;
  /** Lists leave out `output` and `error`. */
  output?: Output;
  error?: unknown;
  /** Whatever needs a person. Lists leave out the requests of child runs. */
  requests: RunRequest[];
  /** Why it, or the child run that `runId` names, cannot go on until something is changed. */
  blocked?: Block & { runId: string };
  labels: Record<string, string>;
  parentId?: string;
  rootId: string;
  queue?: string;
  /** Where its definition was loaded from, if `start` was told. */
  source?: JsonObject;
  imported?: true;
  createdAtMs: number;
  updatedAtMs: number;
  /** When its next timer is due. */
  wakeAtMs?: number;
  /** Its own model calls, without those of child runs. */
  tokens: number;
  costUsd: number;
  /** How many events its log has. */
  length: number;
}

export function askedBy(runId: string, request: Request): RunRequest {
  if (request.kind !== "doubt" || request.details?.place === undefined) return { ...request, runId };
  const { place, ...details } = request.details;
  return { ...request, runId, details: { ...details, callId: `${runId}:${place}` } };
}

/** What the row alone says. */
export function describeRun(run: RunRow): RunState {
  const { reason, verdict, memo } = readDetail(run);
  const { id, name, definition, status, labels, rootId, createdAtMs, updatedAtMs, tokens, costUsd, length } = run;
  const source = memo.settings?.source;
  const isMoving = status === "running" || status === "queued";
  return {
    ...{ id, kind: run.kind as RunState["kind"], name, definition, status },
    ...(reason !== undefined && !isMoving && { reason }),
    ...(verdict && { verdict }),
    requests: openRequests(run).map((request) => askedBy(id, request)),
    ...(memo.blocked && status === "blocked" && { blocked: { ...memo.blocked, runId: id } }),
    ...{ labels, rootId, createdAtMs, updatedAtMs, tokens, costUsd, length },
    ...(run.parentId !== null && { parentId: run.parentId }),
    ...(run.queue !== null && { queue: run.queue }),
    ...(isJsonObject(source) && { source }),
    ...(run.route === IMPORTED && { imported: true }),
    ...(run.wakeAtMs && !isMoving && { wakeAtMs: run.wakeAtMs }),
  };
}

/** An orphan's row still says `running`. This is the row as it would be had its owner given the run back. */
export async function seeThroughOrphan(kernel: Kernel, run: RunRow): Promise<RunRow> {
  if (run.owner === kernel.owner || !isOrphan(run)) return run;
  const summary = (await refold(kernel.store, run)).summary(false);
  const stored = storeSummary(run, summary, readDetail(run).memo);
  // A request that the row once listed and lists no more has been answered.
  const answered = (readDetail(run).requests ?? []).map(({ id }) => id).filter((id) => !run.requestIds.includes(id));
  return { ...run, ...stored, requestIds: stored.requestIds.filter((id) => !answered.includes(id)) };
}

export async function readResult(kernel: Kernel, run: RunRow): Promise<RunResult> {
  const text = await kernel.store.result(run.id);
  return text === undefined ? { status: run.status as RunResult["status"] } : JSON.parse(text);
}

/** The whole state: with the result, or with what the runs below it need. */
export async function readState(kernel: Kernel, stored: RunRow): Promise<RunState> {
  const run = await seeThroughOrphan(kernel, stored);
  const state = describeRun(run);
  if (hasEnded(run.status)) {
    const { output, error } = await readResult(kernel, run);
    if (output !== undefined) state.output = fromWire(output);
    if (error !== undefined) state.error = fromWire(error);
    const claims = await unsettledClaims(kernel.store, run);
    return { ...state, requests: claims.map(({ request }) => askedBy(run.id, request)) };
  }
  const asking = await runsBelow(kernel.store, run, { withRequests: true });
  const blocked = await runsBelow(kernel.store, run, { statuses: ["blocked"] });
  return withChildren(state, asking.map(describeRun), blocked.map(describeRun));
}

const STATUS_FOR = {
  doubt: "needs_reconciliation",
  budget: "budget_exceeded",
  approval: "suspended",
  question: "suspended",
} as const satisfies Record<Request["kind"], Status>;

/** A run that only waits for a child which needs a person needs that person too. */
function withChildren(state: RunState, asking: RunState[], [stuck]: RunState[]): RunState {
  const below = asking.flatMap(({ requests }) => requests).map(underAncestor);
  const whole = { ...state, requests: [...state.requests, ...below] };
  if (state.status !== "waiting") return whole;
  const first = below.find(({ kind }) => kind === "doubt") ?? below[0];
  if (first) return { ...whole, status: STATUS_FOR[first.kind], reason: first.reason };
  if (stuck === undefined) return whole;
  const reason = `Its child run ${stuck.id} is blocked: ${stuck.reason}`;
  return { ...whole, status: "blocked", reason, blocked: stuck.blocked ?? { code: "child", reason, runId: stuck.id } };
}

export function underAncestor(request: RunRequest): RunRequest {
  return { ...request, id: `${request.runId}/${request.id}` };
}
