const MOST_IDS = 500;

export type Keyed<Row> = Row & { runId: string };

/**
 * Turns a read of many ids into a read of one. Ids that are asked for in the same tick share a statement, as when one
 * commit ends hundreds of runs and each caller then wants its result.
 */
export function sharedLookup<Row>(
  read: (runIds: string[]) => Promise<Keyed<Row>[]>,
): (runId: string) => Promise<Row[]> {
  let open: { runIds: Set<string>; found: Promise<Map<string, Row[]>> } | undefined;
  const send = async (runIds: Set<string>): Promise<Map<string, Row[]>> => {
    // A tick that is queued from a microtask runs once all the other microtasks have.
    await Promise.resolve();
    await new Promise(process.nextTick);
    open = undefined;
    const found = new Map<string, Row[]>();
    for (const { runId, ...row } of await read([...runIds])) {
      if (!found.get(runId)?.push(row as Row)) found.set(runId, [row as Row]);
    }
    return found;
  };
  return async (runId) => {
    if (open === undefined || open.runIds.size === MOST_IDS) {
      const runIds = new Set<string>();
      open = { runIds, found: send(runIds) };
    }
    open.runIds.add(runId);
    // Copied, because each caller may alter what it gets.
    return ((await open.found).get(runId) ?? []).map((row) => ({ ...row }));
  };
}
