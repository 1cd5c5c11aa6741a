import type { Lease } from "./changes.ts";
import type { NewRun, RunRow } from "./rows.ts";

/** The row of a run that has just been stored. With a lease it is born owned. */
export function newRow(run: NewRun, serial: number, lease?: Lease): RunRow {
  const { length } = run.entries;
  return {
    serial,
    id: run.id,
    kind: run.kind,
    vocabulary: run.vocabulary,
    parentId: run.parentId,
    rootId: run.rootId,
    queue: run.queue,
    queueKey: run.queueKey,
    labels: run.labels,
    createdAtMs: run.createdAtMs,
    updatedAtMs: run.updatedAtMs ?? run.createdAtMs,
    wakeAtMs: lease ? null : run.wakeAtMs,
    length,
    head: run.entries[length - 1]?.hash ?? "",
    epoch: lease ? 1 : 0,
    owner: lease?.owner ?? null,
    ownedFrom: length,
    leaseLapsed: lease !== undefined && lease.leaseMs <= 0,
    status: lease ? "running" : run.status,
    name: run.name,
    definition: run.definition,
    key: run.key,
    route: run.route,
    requestIds: run.requestIds,
    tokens: run.tokens,
    detail: run.detail,
    costUsd: run.costUsd,
  };
}
