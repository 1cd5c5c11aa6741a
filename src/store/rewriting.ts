import type { Change, Receipt } from "./changes.ts";
import type { NewBlob, NewMail, NewRun, RunRow, StoredEntry, StoredMail, StoredRecord } from "./rows.ts";
import type { Store } from "./store.ts";

/** How users' data is changed on its way into a store and back. */
export interface Rewriter {
  /** For entries, mail, summaries and results. `keep` stores a blob with the text. */
  write(text: string, keep: (hash: string, bytes: Uint8Array) => void): string;
  read(stored: string): string | Promise<string>;
  /** Says that `write` would leave this text as it is. */
  ignores?(text: string): boolean;
  /** A summary is rewritten again and again, and each blob of it would stay. */
  skipsSummaries?: boolean;
  /** For records and blobs, which pass unchanged if this is absent. */
  rest?: {
    writeRecord(text: string): string;
    readRecord(stored: string): string;
    writeBlob(bytes: Uint8Array): Uint8Array;
    readBlob(stored: Uint8Array): Uint8Array;
  };
}

/** The same store, with every piece of users' data passed through the rewriter. */
export function rewriting(store: Store, rewriter: Rewriter): Store {
  const { rest } = rewriter;
  const readAll = async <Item extends Record<Field, string>, Field extends string>(
    items: Item[],
    field: Field,
  ): Promise<Item[]> => {
    for (const item of items) {
      const text = rewriter.read(item[field]);
      item[field] = (typeof text === "string" ? text : await text) as Item[Field];
    }
    return items;
  };
  const readRuns = (runs: RunRow[]): Promise<RunRow[]> => readAll(runs, "detail");
  const readMail = (mail: StoredMail[]): Promise<StoredMail[]> => readAll(mail, "body");
  const readRecord = (record: StoredRecord): StoredRecord =>
    rest ? { ...record, value: rest.readRecord(record.value) } : record;

  const commitRewritten = async (changes: Change[]): Promise<Receipt[]> => {
    const receipts = await store.commit(
      changes.map((change) => (isIgnored(change, rewriter) ? change : rewriteChange(change, rewriter))),
    );
    for (const receipt of receipts) {
      if (receipt.ok && !rewriter.skipsSummaries) await readRuns(receipt.run ? [receipt.run] : (receipt.born ?? []));
      if (!receipt.ok && receipt.winner) await readMail([receipt.winner]);
    }
    return receipts;
  };

  return {
    ...delegate(store),
    // Only the receipt of a post, which may hold mail, can need reading back when summaries are skipped.
    commit: (changes) =>
      changes.every((change) => change.type !== "post" && isIgnored(change, rewriter))
        ? store.commit(changes)
        : commitRewritten(changes),
    run: (runId) => store.run(runId).then(async (run) => run && (await readRuns([run]))[0]),
    runs: (query) => store.runs(query).then(readRuns),
    due: (query) => store.due(query).then(readRuns),
    entries: (...range) => store.entries(...range).then((entries) => readAll(entries, "text")),
    result: (runId) => store.result(runId).then((result) => result && rewriter.read(result)),
    mail: (runId) => store.mail(runId).then(readMail),
    decisions: (runId) => store.decisions(runId).then(readMail),
    blob: (hash) => store.blob(hash).then((bytes) => (bytes && rest ? rest.readBlob(bytes) : bytes)),
    record: (key) => store.record(key).then((record) => record && readRecord(record)),
    records: (...range) => store.records(...range).then((records) => records.map(readRecord)),
  };
}

/** A plain object with the store's methods, to be spread into a wrapper. */
export function delegate(store: Store): Store {
  const methods = METHODS.filter((name) => store[name]).map((name) => [name, store[name]?.bind(store)]);
  return Object.fromEntries(methods);
}

const METHODS = [
  ...["commit", "renew", "remove", "run", "runs", "due", "nextWakeAtMs", "owners", "tally", "entries", "result"],
  ...["mail", "decisions", "mailed", "blob", "blobsOf", "record", "records", "watch", "deliver", "backup", "close"],
] as const satisfies (keyof Store)[];

/** The usual change has nothing to rewrite, and needs no copy. */
function isIgnored(change: Change, { ignores, skipsSummaries, rest }: Rewriter): boolean {
  if (!ignores || !skipsSummaries || rest) return false;
  if (change.create?.some((run) => !isLogIgnored(run.entries, run.result, ignores))) return false;
  if (change.send?.some((mail) => !ignores(mail.body))) return false;
  if (change.type === "append") return isLogIgnored(change.entries, change.release?.result, ignores);
  if (change.type === "create") return isLogIgnored(change.run.entries, change.run.result, ignores);
  return change.type !== "post" || ignores(change.mail.body);
}

function isLogIgnored(entries: StoredEntry[], result: string | undefined, ignores: (text: string) => boolean): boolean {
  return entries.every(({ text }) => ignores(text)) && ignores(result ?? "");
}

/** Copies what it alters, because a change that failed is sent again. */
function rewriteChange(original: Change, rewriter: Rewriter): Change {
  const change = { ...original };
  const blobs: NewBlob[] = [...(change.blobs ?? [])];
  const write = (text: string, runId: string): string =>
    rewriter.write(text, (hash, bytes) => blobs.push({ hash, bytes, runId }));
  const writeDetail = rewriter.skipsSummaries ? (text: string): string => text : write;
  const writeEntries = (entries: StoredEntry[], runId: string): StoredEntry[] =>
    entries.map(({ text, hash }) => ({ text: write(text, runId), hash }));
  const writeMail = (mail: NewMail): NewMail => ({ ...mail, body: write(mail.body, mail.runId) });
  const writeRun = (run: NewRun): NewRun => ({
    ...run,
    entries: writeEntries(run.entries, run.id),
    detail: writeDetail(run.detail, run.id),
    result: run.result && write(run.result, run.id),
  });

  if (change.type === "append") {
    const { runId, summary, release } = change;
    change.entries = writeEntries(change.entries, runId);
    if (summary) change.summary = { ...summary, detail: writeDetail(summary.detail, runId) };
    if (release?.result) change.release = { ...release, result: write(release.result, runId) };
  }
  if (change.type === "create") change.run = writeRun(change.run);
  if (change.type === "post") change.mail = writeMail(change.mail);
  if (change.create) change.create = change.create.map(writeRun);
  if (change.send) change.send = change.send.map(writeMail);
  const { rest } = rewriter;
  if (rest && change.records) {
    change.records = change.records.map((record) =>
      record.value === null ? record : { ...record, value: rest.writeRecord(record.value) },
    );
  }
  if (blobs.length > 0)
    change.blobs = rest ? blobs.map((blob) => ({ ...blob, bytes: rest.writeBlob(blob.bytes) })) : blobs;
  return change;
}
