import type { ReactNode } from "react";
import { describeDuration } from "../../../src/flow/report/wording.ts";
import { whole } from "../format.ts";
import { Badge } from "../parts/badge.tsx";
import { Icon } from "../parts/icon.tsx";
import { setParams } from "../route.ts";
import { useShortcuts } from "../shortcuts.ts";
import type { ViewProps } from "./view.ts";

/** Every view shows the run as it was at this position. At the far end it follows the log as it grows. */
export function Scrubber({ timeline: { timesMs }, at, moment, wanted }: ViewProps & { wanted: number }): ReactNode {
  const last = timesMs.length - 1;
  const moveTo = (position: number): void =>
    setParams({ at: position >= last ? undefined : Math.max(0, position), event: undefined });
  useShortcuts({ "[": () => moveTo(wanted - 1), "]": () => moveTo(wanted + 1), l: () => moveTo(last) });
  const place = `After event ${whole(at)}`;
  return (
    <div className={at < last ? "scrubber rewound" : "scrubber"}>
      <button
        type="button"
        className="icon-button"
        aria-label="One event back"
        title="One event back ([)"
        onClick={() => moveTo(wanted - 1)}
      >
        <Icon name="left" />
      </button>
      <button
        type="button"
        className="icon-button"
        aria-label="One event on"
        title="One event on (])"
        onClick={() => moveTo(wanted + 1)}
      >
        <Icon name="right" />
      </button>
      <input
        type="range"
        aria-label="Position in the log"
        aria-valuetext={`${place}: ${moment.look.label}`}
        max={last}
        value={wanted}
        style={{ backgroundSize: `${last === 0 ? 100 : (wanted / last) * 100}% 4px, 100% 4px` }}
        onChange={({ target }) => moveTo(target.valueAsNumber)}
      />
      <div className="scrubber-place">
        <span>
          {place} <span className="muted">+{describeDuration((timesMs[at] ?? 0) - (timesMs[0] ?? 0))}</span>
        </span>
        <Badge {...moment.look} />
      </div>
      <button type="button" className="button small" disabled={at === last} onClick={() => moveTo(last)}>
        Latest
      </button>
    </div>
  );
}
