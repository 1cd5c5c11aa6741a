import type { Look, Tone } from "../parts/badge.tsx";
import type { IconName } from "../parts/icon.tsx";

/** The positions of the events that make one line of a timeline, such as a call's intent, attempts and result. */
export type Row = [first: number, ...later: number[]];

export interface RowView {
  icon: IconName;
  tone: Tone;
  title: string;
  summary?: string;
  effect?: string;
  /** What is unusual about it, or that it has not ended. */
  flag?: Look;
  isOpen?: boolean;
  /** Its time went on waiting for a person, a timer or a signal. */
  isWait?: boolean;
  childId?: string;
  facts?: Record<string, string | undefined>;
  values?: Record<string, unknown>;
}

/** A log of either vocabulary, ready to be listed. */
export interface Timeline {
  /** Worked out when first asked for, since not every view lists them. */
  rows(): Row[];
  timesMs: number[];
  describe(row: Row): RowView;
  /** Whether this event opens a node, a pass or a step, which later rows are inside. */
  encloses(position: number): boolean;
  /** Whether the time before this event was spent waiting. */
  endsWait(position: number): boolean;
}

export function lastOf(row: Row): number {
  return row.at(-1) ?? row[0];
}

/** The row as it was at a position. One that had not begun is left whole. */
export function rowAt(row: Row, at: number): Row {
  return row[0] > at ? row : (row.filter((position) => position <= at) as Row);
}

const WAIT_SHARE = 0.12;

/** Each event's place on a scale from 0 to 1. Waits are shortened, or a day's wait would flatten every call. */
export function scaleOf({ timesMs, endsWait }: Timeline): number[] {
  const gaps = timesMs.map((atMs, position) => Math.max(0, atMs - (timesMs[position - 1] ?? atMs)));
  const busyMs = gaps.reduce((total, gap, position) => (endsWait(position) ? total : total + gap), 0);
  let total = 0;
  const offsets = gaps.map((gap, position) => {
    total += endsWait(position) ? Math.min(gap, Math.max(1, busyMs * WAIT_SHARE)) : gap;
    return total;
  });
  return offsets.map((offset) => offset / (total || 1));
}

export function durationOf({ timesMs }: Timeline, row: Row): number {
  return (timesMs[lastOf(row)] ?? 0) - (timesMs[row[0]] ?? 0);
}

/** How many rows each row is inside, by its first position. */
export function depthsOf({ rows, encloses }: Timeline): Map<number, number> {
  const depths = new Map<number, number>();
  const ends: number[] = [];
  for (const row of rows()) {
    while ((ends.at(-1) ?? Infinity) < row[0]) ends.pop();
    depths.set(row[0], ends.length);
    if (encloses(row[0])) ends.push(row.length > 1 ? lastOf(row) : (ends.at(-1) ?? Infinity));
  }
  return depths;
}

export function once<Result extends object>(compute: () => Result): () => Result {
  let result: Result | undefined;
  return () => {
    result ??= compute();
    return result;
  };
}
