import type { Repeat } from "../kernel/preview.ts";
import { type RunView, readHistory } from "../kernel/run-view.ts";
import type { Entry } from "../kernel/vocabulary.ts";
import { type AgentEvent, isHeadEvent, type PayloadOf } from "../log/agent/events.ts";
import type { FlowEvent } from "../log/flow/events.ts";
import { instanceOf } from "../log/flow/run-path.ts";
import { readBlob } from "../store/large-values.ts";
import { hasEnded, type RunRow } from "../store/rows.ts";
import type { Store } from "../store/store.ts";
import type { AgentEntry } from "./recording.ts";
import { describeCommand } from "./roles.ts";
import { readFailure } from "./tool-output.ts";
import { agentVocabulary } from "./vocabulary.ts";

export interface Hazard extends Omit<Repeat, "allowed"> {
  /** Nothing says yet what became of it. */
  isOpen: boolean;
  /** An idempotent call, which counts only after an edit: that can move it or change its input, and so its key. */
  isIdempotent?: boolean;
}

type Write = Omit<Hazard, "place" | "consent"> & { runId?: string };

/**
 * The writes that a fork at `from` would repeat. Each is consented to by its position; those inside a child, at any
 * depth, by the position at which that child was started; and those of earlier forks by `from`.
 */
export async function findRepeats({ id, history, services }: RunView<AgentEvent>, from: number): Promise<Hazard[]> {
  const hazards: Hazard[] = [];
  for (const { position, runId, ...write } of await writesFrom(history, from, services.store)) {
    const place = runId === undefined ? `${position}` : `${position}, in child run ${runId}`;
    hazards.push({ place, ...write, consent: `${position}` });
  }
  const forks = await forksOf(services.store, id);
  for (const fork of forks) {
    const log = await readHistory(services.store, fork, agentVocabulary);
    for (const { write, reason, isIdempotent } of await writesFrom(log, inheritedThrough(log) + 1, services.store)) {
      const place = `${from}, in the fork ${fork.id}`;
      hazards.push({ place, write, reason, consent: `${from}`, isOpen: false, isIdempotent });
    }
    forks.push(...(await forksOf(services.store, fork.id)));
  }
  return hazards;
}

/** What the keys of the records that list a run's forks begin with. */
export function forkRecordPrefix(runId: string): string {
  return `fork/${JSON.stringify(runId)}/`;
}

/** Oldest first. */
export async function forksOf(store: Store, runId: string): Promise<RunRow[]> {
  const ids = (await store.records(forkRecordPrefix(runId))).map(({ value }) => value);
  return ids.length === 0 ? [] : store.runs({ ids, oldestFirst: true, limit: ids.length });
}

function inheritedThrough([head]: readonly AgentEntry[]): number {
  return (head && isHeadEvent(head.event) && head.event.payload.forked_from?.through_seq) || 0;
}

async function writesFrom(
  history: readonly AgentEntry[],
  from: number,
  store: Store,
): Promise<(Write & { position: number })[]> {
  const entries = history.slice(from);
  const completions = completionsIn(entries);
  const writes: (Write & { position: number })[] = [];
  for (const { event, position } of entries) {
    for (const write of await writesOf(event, completions, store, position <= inheritedThrough(history))) {
      writes.push({ ...write, position });
    }
  }
  return writes;
}

export function toRepeat({ place, write, reason, consent }: Hazard, allowed: boolean): Repeat {
  return { place, write, reason, consent, allowed };
}

type Completions = Map<number, PayloadOf<"ToolCallCompleted">>;

function completionsIn(entries: readonly AgentEntry[]): Completions {
  return new Map(
    entries.flatMap(({ event }) => (event.kind === "ToolCallCompleted" ? [[event.payload.seq, event.payload]] : [])),
  );
}

/** A run's own children are pruned with it, so one that is missing never began. An inherited one may have been pruned. */
async function writesOf(
  event: AgentEvent,
  completions: Completions,
  store: Store,
  isInherited: boolean,
): Promise<Write[]> {
  if (event.kind === "ChildStarted" || event.kind === "MapIterationStarted") {
    const runId = event.payload.child_run;
    const child = await store.run(runId);
    if (child) return writesIn(child, store);
    return isInherited ? [{ runId, write: "whatever it wrote", reason: "its log is gone", isOpen: false }] : [];
  }
  if (event.kind !== "ToolCallRequested") return [];
  const { effect, seq, idempotency_key: key } = event.payload;
  const hasDeclaredKey = key?.startsWith(`${event.payload.tool}:`) === true;
  const write = describeCommand(event);
  if (effect === "idempotent" && !hasDeclaredKey) {
    return [{ write, reason: "the edit may give it another idempotency key", isOpen: false, isIdempotent: true }];
  }
  if (effect !== "write") return [];
  const completion = completions.get(seq);
  const guard = hasDeclaredKey ? `; the key ${key} guards it if that stays the same` : "";
  return [{ write, reason: `${describeFate(completion)}${guard}`, isOpen: completion === undefined }];
}

function describeFate(completion: PayloadOf<"ToolCallCompleted"> | undefined): string {
  if (completion === undefined) return "it may have happened";
  const failure = readFailure(completion.output);
  if (failure === undefined) return "it has happened";
  return failure.not_applied ? "it failed without happening" : "it failed, and may have happened";
}

async function writesIn(run: RunRow, store: Store): Promise<Write[]> {
  const isFlow = run.vocabulary !== agentVocabulary.name;
  const writes: Write[] = isFlow
    ? await actionsIn(run, store)
    : await writesFrom(await readHistory(store, run, agentVocabulary), 1, store);
  if (isFlow) {
    const children = await store.runs({ parentId: run.id, oldestFirst: true, limit: Number.MAX_SAFE_INTEGER });
    for (const child of children) for (const write of await writesIn(child, store)) writes.push(write);
  }
  // An abandoned run's doubt can no longer be settled, so it must not stand in the way for ever.
  return writes.map((write) => ({ runId: run.id, ...write, isOpen: write.isOpen && run.status !== "abandoned" }));
}

async function actionsIn(run: RunRow, store: Store): Promise<Write[]> {
  const decode = (text: string): Entry<FlowEvent> => ({ position: 0, atMs: 0, event: JSON.parse(text) });
  const readOnly = await readOnlySteps(run, store);
  const effects = new Map<string, string>();
  const writes = new Map<string, Write>();
  for (const { event } of await readHistory(store, run, { decode })) {
    const { payload, runPath } = event;
    if (payload.type === "stepEntered") effects.set(instanceOf(runPath), payload.effectHash);
    else if (payload.type === "actionIntent" && !readOnly.has(effects.get(instanceOf(runPath)))) {
      const write = `action ${payload.actionName ?? payload.callId} at ${instanceOf(runPath)}`;
      writes.set(payload.callId, { write, reason: "it may have happened", isOpen: !hasEnded(run.status) });
    } else if (payload.type === "actionSettled") {
      const sent = writes.get(payload.callId);
      if (sent) Object.assign(sent, { reason: "it was sent", isOpen: run.status === "needs_reconciliation" });
    }
  }
  return [...writes.values()];
}

/** Only a flow's IR says which actions change nothing. These are their steps' effect hashes. */
async function readOnlySteps(run: RunRow, store: Store): Promise<Set<unknown>> {
  const hashes = new Set<unknown>();
  JSON.parse(Buffer.from(await readBlob(store, run.definition)).toString(), (_key, value) => {
    if (value?.effect === "readonly" && typeof value.effectHash === "string") hashes.add(value.effectHash);
    return value;
  });
  return hashes;
}
