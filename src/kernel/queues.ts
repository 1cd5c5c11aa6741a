import { KeelsonError } from "../log/errors.ts";
import type { RecordWrite } from "../store/rows.ts";
import type { Store } from "../store/store.ts";
import { type Duration, toMs } from "./duration.ts";
import { checkName } from "./new-run.ts";

/** Limits that hold across every process that shares the store. */
export interface Queue {
  /** How many of the queue's runs may execute at once. A parked run does not count. */
  concurrency?: number;
  /** The same, for runs with the same `queueKey`. */
  perKey?: number;
  /** At most `limit` runs start in any window of length `per`. */
  rate?: { limit: number; per: Duration };
}

export function checkQueue(name: string, { concurrency = 1, perKey = 1, rate }: Queue): void {
  checkName("the name of a queue", name);
  if (rate) toMs(rate.per);
  if ([concurrency, perKey, rate ? rate.limit : 1].every((limit) => Number.isInteger(limit) && limit >= 1)) return;
  throw new KeelsonError("invalid_queue", {
    message: `A limit of the queue "${name}" is not a whole number of 1 or more.`,
    hint: "Leave a limit out to have none.",
  });
}

/** The write that counts one more start, to be committed with it; or the time at which there will be room. */
export async function countStart(
  store: Store,
  name: string,
  rate: NonNullable<Queue["rate"]>,
  nowMs: number,
): Promise<RecordWrite | number> {
  const key = `rate/${name}`;
  const record = await store.record(key);
  const windowMs = toMs(rate.per);
  const recent = (JSON.parse(record?.value ?? "[]") as number[]).filter((atMs) => atMs > nowMs - windowMs);
  if (recent.length >= rate.limit) return Number(recent.at(-rate.limit)) + windowMs;
  return { key, value: JSON.stringify([...recent, nowMs]), ifVersion: record?.version ?? 0 };
}
