import { type ReactNode, useState } from "react";
import type { Tally } from "../../../src/server/client.ts";
import { compact, dollars } from "../format.ts";
import { axisTop, dailyTotals, type Measure, sum, toSeries } from "./series.ts";

export const SPEND_DAYS = 14;

const MEASURES = {
  costUsd: { label: "Spend", show: dollars },
  tokens: { label: "Tokens", show: compact },
  runs: { label: "Runs", show: compact },
};
const DAY = new Intl.DateTimeFormat("en", { month: "short", day: "numeric", timeZone: "UTC" });

interface Props {
  days: number[];
  tallies: Tally[];
  /** Leaves out every other definition. */
  only: string | undefined;
}

/** A stacked bar for each day. The legend gives the totals, or the day that is pointed at. */
export function Spend({ days, tallies, only }: Props): ReactNode {
  const [chosen, setChosen] = useState<Measure>();
  const [pointed, setPointed] = useState<number>();
  const shown = tallies.filter(({ name }) => only === undefined || name === only);
  const measure =
    chosen ?? (["costUsd", "tokens"] as const).find((key) => shown.some((tally) => tally[key] > 0)) ?? "runs";
  const { label, show } = MEASURES[measure];
  const series = toSeries(shown, days, measure);
  const totals = dailyTotals(series, days);
  const top = axisTop(Math.max(...totals, measure === "costUsd" ? 0.001 : 2));
  const describe = (day: number): string =>
    [DAY.format(days[day]), ...series.map(({ name, amounts }) => `${name} ${show(amounts[day] ?? 0)}`)].join(", ");

  return (
    <section className="card spend" aria-label="Spend by day and definition">
      <div className="spend-total">
        <h2>
          {label}, {pointed === undefined ? `last ${SPEND_DAYS} days` : `${DAY.format(days[pointed])} (UTC)`}
        </h2>
        <p>{show(pointed === undefined ? sum(totals) : (totals[pointed] ?? 0))}</p>
        <div className="segments">
          {Object.entries(MEASURES).map(([key, option]) => (
            <button key={key} type="button" aria-pressed={key === measure} onClick={() => setChosen(key as Measure)}>
              {option.label}
            </button>
          ))}
        </div>
      </div>
      <div className="chart" onPointerLeave={() => setPointed(undefined)}>
        <div className="chart-axis" aria-hidden="true">
          {[top, top / 2, 0].map((tick) => (
            <span key={tick}>{show(tick)}</span>
          ))}
        </div>
        {days.map((dayMs, day) => (
          <div
            key={dayMs}
            className="chart-day"
            role="img"
            aria-label={describe(day)}
            onPointerEnter={() => setPointed(day)}
          >
            <div className="chart-stack">
              {series.map(({ name, amounts }, index) => (
                <i
                  key={name}
                  className={`series-${index}`}
                  style={{ height: `${((amounts[day] ?? 0) / top) * 100}%` }}
                />
              ))}
            </div>
            <span>{DAY.format(dayMs)}</span>
          </div>
        ))}
      </div>
      <ul className="legend">
        {series.map(({ name, total, amounts }, index) => (
          <li key={name}>
            <i className={`series-${index}`} />
            <span>{name}</span>
            {show(pointed === undefined ? total : (amounts[pointed] ?? 0))}
          </li>
        ))}
      </ul>
    </section>
  );
}
