import { hash } from "node:crypto";
import { inspect } from "node:util";
import { KeelsonError } from "../log/errors.ts";
import { canonicalJson } from "../log/json/canonical.ts";
import type { Json } from "../log/json/value.ts";
import type { NewBlob, NewRun, RunRow } from "../store/rows.ts";
import { chain } from "./chain.ts";
import type { Definition } from "./definition.ts";
import { type Identity, type Memo, storeSummary } from "./detail.ts";
import { type Segment, summarize } from "./run-view.ts";
import type { Supervision } from "./services.ts";

export interface Start {
  id: string;
  /** In wire form. */
  input: Json;
  atMs: number;
  labels?: Record<string, string>;
  parent?: Pick<RunRow, "id" | "rootId" | "route">;
  queue?: string;
  queueKey?: string;
  memo?: Memo;
  segment?: Segment;
}

const MAX_LABELS = 16;
const MAX_NAME_BYTES = 200;

/** A queued run of a definition, ready to be stored. It throws for input that does not fit. */
export function newRun(definition: Definition, start: Start): NewRun {
  const { id, input, atMs, parent, labels = {} } = start;
  const { vocabulary } = definition.driver;
  const supervise = start.memo?.settings?.supervise as Supervision | undefined;
  const head = {
    position: 0,
    atMs,
    event: definition.driver.begin({ runId: id, input, labels, supervise, segment: start.segment }),
  };
  const memo = { inputHash: hashInput(input), ...start.memo };
  const summary = storeSummary(identityOf(definition, parent), summarize(vocabulary, [head]).summary(false), memo);
  // Spelt out: fields that follow a spread are many times slower to add.
  return {
    id,
    status: "queued",
    name: summary.name,
    definition: summary.definition,
    key: summary.key,
    route: summary.route,
    requestIds: summary.requestIds,
    tokens: summary.tokens,
    costUsd: summary.costUsd,
    detail: summary.detail,
    kind: definition.kind,
    vocabulary: vocabulary.name,
    parentId: parent?.id ?? null,
    rootId: parent?.rootId ?? id,
    queue: start.queue ?? null,
    queueKey: start.queueKey ?? null,
    labels,
    createdAtMs: atMs,
    // In a queue it stands in line with the runs whose timers are due.
    wakeAtMs: start.queue === undefined ? 0 : atMs,
    entries: chain(id, [vocabulary.encode(id, head)]),
  };
}

export function identityOf({ name, driver }: Definition, parent?: Pick<RunRow, "route">): Identity {
  return { name, definition: driver.hash, key: driver.key, route: parent?.route ?? driver.key };
}

/** Held by the root, because a tree is pruned as one. */
export function documentBlobs({ driver }: Definition, rootId: string): NewBlob[] {
  return (driver.documents ?? []).map(({ hash, text }) => ({ hash, bytes: Buffer.from(text), runId: rootId }));
}

/** The agent log's hash of a value, through the platform's faster SHA-256. */
export function hashInput(value: Json): string {
  return `sha256:${hash("sha256", canonicalJson(value))}`;
}

/** For ids and names that end up in rows, paths and commands. */
export function checkName(what: string, name: unknown): void {
  const fits = typeof name === "string" && name.trim() !== "" && Buffer.byteLength(name) <= MAX_NAME_BYTES;
  if (fits && !/[\p{Cc}\p{Cs}]/u.test(name)) return;
  throw new KeelsonError("invalid_name", {
    message: `${inspect(name, { maxStringLength: 80, depth: 0 })} cannot be ${what}.`,
    hint: `Use text of 1 to ${MAX_NAME_BYTES} bytes without control characters.`,
  });
}

export function checkLabels(labels: Record<string, unknown>): void {
  const pairs = Object.entries(labels);
  const fits = (text: unknown, bytes: number): boolean =>
    typeof text === "string" && Buffer.byteLength(text) < bytes && !/[\0\p{Cs}]/u.test(text);
  const bad = pairs.find(([key, value]) => key === "" || !fits(key, 64) || !fits(value, 256));
  if (pairs.length <= MAX_LABELS && bad === undefined) return;
  throw new KeelsonError("invalid_labels", {
    message: bad
      ? `The label ${JSON.stringify(bad[0].slice(0, 80))} is not valid.`
      : `There are ${pairs.length} labels.`,
    hint: `A run takes up to ${MAX_LABELS} labels. Keys and values are text: a key under 64 bytes, a value under 256.`,
  });
}
