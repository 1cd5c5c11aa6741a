import type { Repeat } from "../kernel/preview.ts";
import { readHistory } from "../kernel/run-view.ts";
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

/** `isOpen`: nothing says yet what became of it. */
export type Hazard = Omit<Repeat, "allowed"> & { isOpen: boolean };

type Write = Pick<Hazard, "write" | "reason" | "isOpen"> & { runId?: string };

interface Rerun {
  store: Store;
  /** An edit can move a call or change its input, and so its derived key. Idempotent calls then count too. */
  isEdited: boolean;
}

/**
 * The writes that running a stretch of log again would repeat. Each is consented to by its position; those inside a
 * child, at any depth, by the position at which that child was started.
 */
export async function findRepeats(history: readonly AgentEntry[], from: number, rerun: Rerun): Promise<Hazard[]> {
  const head = history[0]?.event;
  const inheritedThrough = (head && isHeadEvent(head) && head.payload.forked_from?.through_seq) || 0;
  const entries = history.slice(from);
  const completions = completionsIn(entries);
  const hazards: Hazard[] = [];
  for (const { event, position } of entries) {
    for (const { runId, ...write } of await writesOf(event, completions, rerun, position <= inheritedThrough)) {
      const place = runId === undefined ? `${position}` : `${position}, in child run ${runId}`;
      hazards.push({ place, ...write, consent: `${position}` });
    }
  }
  return hazards;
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
  rerun: Rerun,
  isInherited = false,
): Promise<Write[]> {
  if (event.kind === "ChildStarted" || event.kind === "MapIterationStarted") {
    const runId = event.payload.child_run;
    const child = await rerun.store.run(runId);
    if (child) return writesIn(child, rerun);
    return isInherited ? [{ runId, write: "whatever it wrote", reason: "its log is gone", isOpen: false }] : [];
  }
  if (event.kind !== "ToolCallRequested") return [];
  const { effect, seq, idempotency_key: key } = event.payload;
  const hasDeclaredKey = key?.startsWith(`${event.payload.tool}:`) === true;
  const write = describeCommand(event);
  if (effect === "idempotent" && rerun.isEdited && !hasDeclaredKey) {
    return [{ write, reason: "the edit may give it another idempotency key", isOpen: false }];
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

async function writesIn(run: RunRow, rerun: Rerun): Promise<Write[]> {
  const writes: Write[] = [];
  if (run.vocabulary === agentVocabulary.name) {
    const history = await readHistory(rerun.store, run, agentVocabulary);
    const completions = completionsIn(history);
    for (const { event } of history) for (const write of await writesOf(event, completions, rerun)) writes.push(write);
  } else {
    for (const write of await actionsIn(run, rerun.store)) writes.push(write);
    const children = await rerun.store.runs({ parentId: run.id, oldestFirst: true, limit: Number.MAX_SAFE_INTEGER });
    for (const child of children) for (const write of await writesIn(child, rerun)) writes.push(write);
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
