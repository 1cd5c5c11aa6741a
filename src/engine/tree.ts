import type { RunRow } from "../store/rows.ts";
import type { RunQuery, Store } from "../store/store.ts";

export const EVERY = Number.MAX_SAFE_INTEGER;

/** The descendants of a run that fit the query, oldest first. */
export async function runsBelow(store: Store, run: RunRow, query: Omit<RunQuery, "limit">): Promise<RunRow[]> {
  const tree = await store.runs({ ...query, rootId: run.rootId, oldestFirst: true, limit: EVERY });
  const later = tree.filter(({ serial }) => serial > run.serial);
  if (run.parentId === null) return later;
  const known = new Map<string | null | undefined, boolean>([[run.id, true]]);
  const leadsToRun = async (id: string | null | undefined): Promise<boolean> => {
    if (!known.has(id)) known.set(id, typeof id === "string" && (await leadsToRun((await store.run(id))?.parentId)));
    return known.get(id) === true;
  };
  const below: RunRow[] = [];
  for (const other of later) if (await leadsToRun(other.parentId)) below.push(other);
  return below;
}

/** Every run that fits the query, oldest first, read a page at a time. */
export async function* eachRun(store: Store, query: Omit<RunQuery, "limit"> = {}): AsyncGenerator<RunRow> {
  const limit = 500;
  for (let after: number | undefined; ; ) {
    const page = await store.runs({ ...query, oldestFirst: true, after, limit });
    yield* page;
    if (page.length < limit) return;
    after = page.at(-1)?.serial;
  }
}
