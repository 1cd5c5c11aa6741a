import { assert } from "../../log/errors.ts";
import type { Acquire, Append, Change, Create, Extras, Lease, Post, Receipt, Refusal } from "../changes.ts";
import { refuseAcquire, refusePost } from "../conditions.ts";
import { newRow } from "../new-row.ts";
import type { RecordWrite, StoredMail } from "../rows.ts";
import { hasEnded, type NewBlob, type NewMail, type NewRun, type RunRow } from "../rows.ts";

// A batch is decided in memory, on rows that its transaction has locked, and then written all at once.
// That is why it takes a few round trips however many changes it has.

export interface DraftRun {
  row: RunRow;
  leaseUntilMs: number | null;
  state: "unchanged" | "changed" | "new";
  /** The run as it was loaded. */
  before?: RunRow;
  /** Set when it is to be written. */
  result?: string | null;
  pendingMail: Set<number>;
  /** Of its keyed mail, only what the batch may collide with. */
  keyedMail: Map<string, StoredMail>;
}

export interface DraftRecord {
  /** 0 when it does not exist. */
  version: number;
  existed: boolean;
  written?: { value: string | null; runId: string | null; wake: RecordWrite["wake"] };
}

export interface Draft {
  nowMs: number;
  runs: Map<string, DraftRun>;
  records: Map<string, DraftRecord>;
  /** Owned runs outside the batch, in the queues whose limits it tests. */
  occupants: { queue: string; queueKey: string | null }[];
  /** Numbers drawn for this batch, highest first. */
  serials: number[];
  mailIds: number[];
  entries: Pick<Append, "serial" | "from" | "entries">[];
  sent: (StoredMail & { run: number })[];
  consumed: Set<number>;
  blobs: NewBlob[];
}

const refused = (refusal: Refusal): Receipt => ({ ok: false, refusal });

/** Every condition is tested before the draft is touched, so nothing has to be undone. */
export function decide(draft: Draft, change: Change): Receipt {
  const isStale = change.records?.some(
    ({ key, ifVersion }) => ifVersion !== undefined && ifVersion !== (draft.records.get(key)?.version ?? 0),
  );
  if (isStale) return refused("conflict");
  switch (change.type) {
    case "append":
      return append(draft, change);
    case "create":
      return create(draft, change);
    case "acquire":
      return acquire(draft, change);
    case "post":
      return post(draft, change);
    case "write":
      addExtras(draft, change);
      return { ok: true };
  }
}

/** Rows are replaced and never altered, so a receipt can hold one. */
function update(run: DraftRun, fields: Partial<RunRow>): void {
  run.row = { ...run.row, ...fields };
  if (run.state === "unchanged") run.state = "changed";
}

function append(draft: Draft, change: Append): Receipt {
  const { serial, epoch, from, entries, summary, release } = change;
  const run = draft.runs.get(change.runId);
  if (run?.row.serial !== serial || run.row.epoch !== epoch || run.row.length !== from || run.row.owner === null) {
    return refused("fenced");
  }
  update(run, { length: from + entries.length, head: entries.at(-1)?.hash ?? run.row.head, updatedAtMs: change.atMs });
  draft.entries.push({ serial, from, entries });
  consume(draft, run, change.consume ?? []);
  const created = addExtras(draft, change, change.lease);
  const born = change.lease && { born: created.map(({ row }) => ({ ...row })) };
  if (summary) {
    const { name, definition, key, route, requestIds, tokens, costUsd, detail } = summary;
    update(run, { name, definition, key, route, requestIds, tokens, costUsd, detail });
  }
  if (!release) return { ok: true, ...born };
  assert(summary, "a release needs a summary");
  if (hasEnded(summary.status)) consume(draft, run, [...run.pendingMail]);
  if (run.pendingMail.size > 0 && !release.despiteMail) return { ok: true, released: false, ...born };
  update(run, { owner: null, leaseLapsed: false, status: summary.status, wakeAtMs: release.wakeAtMs });
  run.leaseUntilMs = null;
  run.result = release.result ?? null;
  return { ok: true, released: true, ...born };
}

function consume(draft: Draft, run: DraftRun, ids: number[]): void {
  for (const id of ids) {
    run.pendingMail.delete(id);
    draft.consumed.add(id);
  }
}

function create(draft: Draft, change: Create): Receipt {
  const run = addRun(draft, change.run, change.lease);
  if (run === undefined) return refused("exists");
  addExtras(draft, change);
  return { ok: true, run: { ...run.row } };
}

function addRun(draft: Draft, given: NewRun, lease: Lease | undefined): DraftRun | undefined {
  if (draft.runs.has(given.id)) return undefined;
  const serial = draft.serials.pop();
  assert(serial !== undefined, "a serial was drawn for each new run");
  const run: DraftRun = {
    row: newRow(given, serial, lease),
    leaseUntilMs: lease ? draft.nowMs + lease.leaseMs : null,
    state: "new",
    result: given.result,
    pendingMail: new Set(),
    keyedMail: new Map(),
  };
  draft.runs.set(given.id, run);
  draft.entries.push({ serial, from: 0, entries: given.entries });
  return run;
}

function own(draft: Draft, run: DraftRun, { owner, leaseMs }: Lease): void {
  const { epoch, length } = run.row;
  const leaseLapsed = leaseMs <= 0;
  update(run, { epoch: epoch + 1, owner, leaseLapsed, ownedFrom: length, status: "running", wakeAtMs: null });
  run.leaseUntilMs = draft.nowMs + leaseMs;
}

function acquire(draft: Draft, change: Acquire): Receipt {
  const run = draft.runs.get(change.runId);
  if (run === undefined) return refused("missing");
  const refusal = refuseAcquire(run.row, change) ?? (isFull(draft, run.row, change) ? "full" : undefined);
  if (refusal) return refused(refusal);
  const { owner, ownedFrom } = run.row;
  own(draft, run, change.lease);
  addExtras(draft, change);
  return { ok: true, run: { ...run.row }, ...(owner !== null && { displaced: { owner, ownedFrom } }) };
}

function isFull(draft: Draft, run: RunRow, { limits }: Acquire): boolean {
  if (limits === undefined || run.queue === null) return false;
  const inBatch = [...draft.runs.values()].map(({ row }) => row).filter((row) => row.owner !== null && row !== run);
  const inQueue = [...draft.occupants, ...inBatch].filter((other) => other.queue === run.queue);
  const withKey = inQueue.filter((other) => run.queueKey !== null && other.queueKey === run.queueKey);
  return inQueue.length >= (limits.concurrency ?? Infinity) || withKey.length >= (limits.perKey ?? Infinity);
}

function post(draft: Draft, change: Post): Receipt {
  const { mail, answers } = change;
  const run = draft.runs.get(mail.runId);
  if (run === undefined) return refused("missing");
  const winner = mail.key === null ? undefined : run.keyedMail.get(mail.key);
  if (winner) return { ok: false, refusal: "duplicate", winner: { ...winner } };
  const refusal = refusePost(run.row, change);
  if (refusal) return refused(refusal);
  if (answers !== undefined) update(run, { requestIds: run.row.requestIds.filter((id) => id !== answers) });
  send(draft, mail);
  addExtras(draft, change);
  return { ok: true };
}

function send(draft: Draft, { runId, key, body }: NewMail): void {
  const run = draft.runs.get(runId);
  if (run === undefined || hasEnded(run.row.status) || (key !== null && run.keyedMail.has(key))) return;
  const id = draft.mailIds.pop();
  assert(id !== undefined, "an id was drawn for each piece of mail");
  draft.sent.push({ id, key, body, run: run.row.serial });
  run.pendingMail.add(id);
  if (key !== null) run.keyedMail.set(key, { id, key, body });
  if (run.row.owner === null) update(run, { status: "queued", wakeAtMs: 0 });
}

/** Returns the runs that it created. */
function addExtras(draft: Draft, extras: Extras, lease?: Lease): DraftRun[] {
  const created = (extras.create ?? []).flatMap((run) => addRun(draft, run, lease) ?? []);
  for (const mail of extras.send ?? []) send(draft, mail);
  for (const { key, value, runId = null, wake } of extras.records ?? []) {
    const { version, existed } = draft.records.get(key) ?? { version: 0, existed: false };
    draft.records.set(key, { version: value === null ? 0 : version + 1, existed, written: { value, runId, wake } });
  }
  for (const blob of extras.blobs ?? []) draft.blobs.push(blob);
  return created;
}
