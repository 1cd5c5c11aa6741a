import { type ReactNode, useState } from "react";
import { describeDuration } from "../../../src/flow/report/wording.ts";
import { parseExact } from "../../../src/log/json/exact.ts";
import { PromptButton } from "../conversation/prompt-button.tsx";
import { Badge, EffectBadge, Glyph } from "../parts/badge.tsx";
import { Icon } from "../parts/icon.tsx";
import { RunLink } from "../parts/links.tsx";
import { Facts, ValueSection } from "../parts/section.tsx";
import { setParams } from "../route.ts";
import { ForkButton } from "../run/fork-button.tsx";
import type { ViewProps } from "../run/view.ts";
import { durationOf, type Row } from "./row.ts";

export function RowDetail({ run, log, timeline, row }: ViewProps & { row: Row }): ReactNode {
  const [showsStored, setShowsStored] = useState(false);
  const view = timeline.describe(row);
  const [position] = row;
  const facts = {
    [row.length > 1 ? "Events" : "Event"]: row.join(", "),
    Time: new Date(timeline.timesMs[position] ?? 0).toJSON(),
    Duration: row.length > 1 && !view.isOpen && describeDuration(durationOf(timeline, row)),
    "Child run": view.childId && <RunLink id={view.childId} />,
  };
  const isCall = log.vocabulary === "agent" && log.events[position]?.event.kind.endsWith("CallRequested");
  return (
    <>
      <div className="side-head">
        <Glyph icon={view.icon} tone={view.tone} />
        <h2>{view.title}</h2>
        {view.effect && <EffectBadge effect={view.effect} />}
        {view.flag && <Badge {...view.flag} />}
        <button
          type="button"
          className="icon-button"
          aria-label="Close the details"
          onClick={() => setParams({ event: undefined })}
        >
          <Icon name="cross" />
        </button>
      </div>
      <Facts facts={{ ...facts, ...view.facts }} />
      {Object.entries(view.values ?? {}).map(([title, value]) => (
        <ValueSection key={title} title={title} value={value} />
      ))}
      <div className="buttons">
        <button type="button" className="button small" onClick={() => setParams({ at: position, event: undefined })}>
          Rewind to here
        </button>
        {log.vocabulary === "agent" && <PromptButton log={log.events} position={position} />}
        {isCall && <ForkButton run={run} from={{ position }} />}
        <button
          type="button"
          className="button small"
          aria-expanded={showsStored}
          onClick={() => setShowsStored(!showsStored)}
        >
          Stored events
        </button>
      </div>
      {showsStored &&
        row.map((stored) => (
          <ValueSection key={stored} title={`Event ${stored}`} value={parseExact(log.lines[stored] ?? "null")} />
        ))}
    </>
  );
}
