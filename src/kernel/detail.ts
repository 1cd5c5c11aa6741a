import type { Json, JsonObject } from "../log/json/value.ts";
import { hasEnded, type RunRow, type StoredSummary } from "../store/rows.ts";
import type { SpanLink } from "./tracing.ts";
import type { Request, Summary, Verdict } from "./vocabulary.ts";

/** What is known about a run beside its log. */
export interface Memo {
  /** Tells a repeated `start` from a different one with the same id. */
  inputHash?: string;
  /** Seeds derived keys. A fork shares it with its origin, and so do their children. Default: the run's id. */
  lineage?: string;
  /** A child whose definition only its parent can give. */
  isParents?: true;
  /** Given at the start and inherited by children: `source`, `supervise`, `budget`. */
  settings?: JsonObject;
  /** The owner that wrote positions `from` to `to` (exclusive) was found dead at `atMs`. */
  death?: { from: number; to: number; atMs: number };
  /** How many owners in a row have died with the run at this progress. */
  crashes?: { progress: number; count: number; isOnTrial?: true };
  blocked?: Block;
  /** The span that this run's spans hang under. */
  span?: SpanLink;
}

/** Why a run cannot go on until someone changes something. It is not in the log. */
export interface Block {
  code: string;
  reason: string;
  hint?: string;
  details?: Json;
}

/** The contents of a row's `detail`. */
export interface Detail {
  reason?: string;
  verdict?: Verdict;
  requests?: Request[];
  memo: Memo;
}

export type Identity = Pick<StoredSummary, "name" | "definition" | "key" | "route">;

export function readDetail(run: Pick<RunRow, "detail">): Detail {
  return JSON.parse(run.detail);
}

export function storeSummary(identity: Identity, summary: Summary, memo: Memo): StoredSummary {
  const { requests, verdict, tokens, costUsd } = summary;
  const blocked = hasEnded(summary.status) ? undefined : memo.blocked;
  const reason = blocked?.reason ?? summary.reason;
  const kept = blocked === memo.blocked ? memo : { ...memo, blocked };
  const detail: Detail = { reason, verdict, requests: requests.length > 0 ? requests : undefined, memo: kept };
  return {
    status: blocked ? "blocked" : summary.status,
    name: identity.name,
    definition: identity.definition,
    key: identity.key,
    route: identity.route,
    requestIds: requests.map((request) => request.id),
    tokens,
    costUsd,
    detail: JSON.stringify(detail),
  };
}
