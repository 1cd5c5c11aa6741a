import type { Definition } from "../kernel/definition.ts";
import type { Kernel } from "../kernel/kernel.ts";
import { KeelsonError } from "../log/errors.ts";
import { refuseUnknownKeys } from "../log/settings.ts";
import { type RunRow, STATUSES, type Status } from "../store/rows.ts";
import { unsettledClaims } from "./abandoned-claims.ts";
import { IMPORTED, isOrphan } from "./find-run.ts";
import { askedBy, describeRun, type RunRequest, type RunState, seeThroughOrphan, underAncestor } from "./state.ts";
import { EVERY } from "./tree.ts";

export interface ListQuery {
  status?: Status | readonly Status[];
  name?: string;
  kind?: Definition["kind"];
  labels?: Record<string, string>;
  /** The children of this run; null leaves out all children. */
  parentId?: string | null;
  /** Default: 50, and at most 1,000. */
  limit?: number;
  /** From the page before. */
  cursor?: string;
}

export interface RunPage {
  /** Newest first. */
  runs: RunState[];
  /** Present when there may be more. */
  cursor?: string;
}

export interface InboxItem {
  /** The top of the tree. Answer the request here. */
  run: RunState;
  request: RunRequest;
}

const MAX_PAGE = 1000;

export async function listRuns(kernel: Kernel, query: ListQuery): Promise<RunPage> {
  checkQuery(query);
  const { status, cursor, limit = 50, ...filters } = query;
  const statuses = status === undefined ? undefined : [status].flat();
  const page = { ...filters, after: cursor === undefined ? undefined : Number(cursor), limit: limit + 1 };
  const stored = await kernel.store.runs({ ...page, statuses });
  // An orphan is stored as running, and may be anything else.
  if (statuses && !statuses.includes("running")) {
    const running = await kernel.store.runs({ ...page, statuses: ["running"], limit: EVERY });
    stored.push(...running.filter((run) => isOrphan(run) && !stored.some(({ id }) => id === run.id)));
  }
  const rows = stored.sort((a, b) => b.serial - a.serial).slice(0, limit);
  const runs = (await Promise.all(rows.map((run) => seeThroughOrphan(kernel, run)))).map(describeRun);
  return {
    runs: runs.filter((run) => statuses?.includes(run.status) ?? true),
    ...(stored.length > limit && { cursor: String(rows.at(-1)?.serial) }),
  };
}

/** Everything that needs a person, oldest run first. */
export async function readInbox(kernel: Kernel): Promise<InboxItem[]> {
  const { store } = kernel;
  const stored = await store.runs({ withRequests: true, limit: EVERY });
  const orphans = (await store.runs({ statuses: ["running"], limit: EVERY })).filter(isOrphan);
  const asking = new Map<string, RunRow>(stored.map((run) => [run.id, run]));
  for (const orphan of orphans) asking.set(orphan.id, await seeThroughOrphan(kernel, orphan));
  const rows = [...asking.values()].filter(({ route }) => route !== IMPORTED).sort((a, b) => a.serial - b.serial);
  const ids = [...new Set(rows.map(({ rootId }) => rootId))].filter((id) => !asking.has(id));
  const tops = ids.length === 0 ? [] : await store.runs({ ids, limit: EVERY });
  const states = new Map([...rows, ...tops].map((run) => [run.id, describeRun(run)]));
  for (const run of rows) {
    for (const { request } of await unsettledClaims(store, run))
      states.get(run.id)?.requests.push(askedBy(run.id, request));
  }
  return rows.flatMap(({ id, rootId }) => {
    const own = states.get(id) as RunState;
    const run = states.get(rootId) ?? own;
    return own.requests.map((request) => ({ run, request: run === own ? request : underAncestor(request) }));
  });
}

function checkQuery(query: ListQuery): void {
  const known = ["status", "name", "kind", "labels", "parentId", "limit", "cursor"];
  refuseUnknownKeys("invalid_query", "The argument of list()", query, known);
  const { status = [], cursor = "0", limit = 1 } = query;
  const refuse = (message: string, hint: string): never => {
    throw new KeelsonError("invalid_query", { message, hint });
  };
  const unknown = [status].flat().find((given) => !STATUSES.includes(given));
  if (unknown !== undefined) refuse(`"${unknown}" is not a status.`, `The statuses are ${STATUSES.join(", ")}.`);
  if (!/^\d{1,15}$/.test(cursor)) refuse(`"${cursor}" is not a cursor.`, "Use the cursor of the page before.");
  if (!Number.isInteger(limit) || limit < 1 || limit > MAX_PAGE) {
    refuse(`A page cannot have ${limit} runs.`, `Ask for 1 to ${MAX_PAGE}, and follow the cursor for more.`);
  }
}
