import { type Clock, systemClock } from "../kernel/clock.ts";
import { openSqliteStore } from "../store/sqlite/store.ts";
import type { Store } from "../store/store.ts";

/** The real SQLite store, with no file. Engines that are given the same one share it, and it outlives them. */
export function memoryStore(clock: Pick<Clock, "now"> = systemClock): Promise<Store> {
  return openSqliteStore(":memory:", () => clock.now());
}
