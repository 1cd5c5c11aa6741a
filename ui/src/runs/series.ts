import type { Tally } from "../../../src/server/client.ts";

export type Measure = "costUsd" | "tokens" | "runs";

export interface Series {
  name: string;
  total: number;
  /** One amount for each day. */
  amounts: number[];
}

const MOST_SERIES = 5;

/** The largest definitions first. When there are too many, the last series is all the rest. */
export function toSeries(tallies: Tally[], days: number[], measure: Measure): Series[] {
  const all = [...Map.groupBy(tallies, ({ name }) => name)]
    .map(([name, own]) =>
      series(
        name,
        days.map((dayMs) => sum(own.map((tally) => (tally.dayMs === dayMs ? tally[measure] : 0)))),
      ),
    )
    .filter(({ total }) => total > 0)
    .sort((a, b) => b.total - a.total);
  if (all.length <= MOST_SERIES) return all;
  const rest = all.splice(MOST_SERIES - 1);
  return [...all, series(`${rest.length} others`, dailyTotals(rest, days))];
}

export function dailyTotals(all: Series[], days: number[]): number[] {
  return days.map((_, day) => sum(all.map(({ amounts }) => amounts[day] ?? 0)));
}

export function sum(amounts: number[]): number {
  return amounts.reduce((total, amount) => total + amount, 0);
}

/** A round top for an axis, whose half is round too. */
export function axisTop(highest: number): number {
  const unit = 10 ** Math.floor(Math.log10(highest));
  return unit * ([1, 2, 4, 6, 8].find((factor) => unit * factor >= highest) ?? 10);
}

function series(name: string, amounts: number[]): Series {
  return { name, amounts, total: sum(amounts) };
}
