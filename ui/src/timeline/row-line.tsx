import type { ReactNode } from "react";
import { describeDuration } from "../../../src/flow/report/wording.ts";
import { Badge, EffectBadge, Glyph } from "../parts/badge.tsx";
import { Indent } from "../parts/long-list.tsx";
import { durationOf, lastOf, type Row, rowAt, type Timeline } from "./row.ts";

interface Props {
  timeline: Timeline;
  scale: number[];
  depths: Map<number, number>;
  row: Row;
  at: number;
}

export function RowLine({ timeline, scale, depths, row: whole, at }: Props): ReactNode {
  const row = rowAt(whole, at);
  const view = timeline.describe(row);
  const isLater = row[0] > at;
  const start = scale[row[0]] ?? 0;
  const end = scale[view.isOpen ? Math.max(at, row[0]) : lastOf(row)] ?? 0;
  return (
    <div className={isLater ? "line later" : "line"}>
      <span className="line-position">{row[0]}</span>
      <Indent depth={depths.get(row[0]) ?? 0} />
      <Glyph icon={view.icon} tone={isLater ? "neutral" : view.tone} />
      <strong>{view.title}</strong>
      {view.effect && <EffectBadge effect={view.effect} />}
      {view.flag && <Badge {...view.flag} />}
      <span className="line-summary">{view.summary}</span>
      <span className="line-duration">
        {view.isOpen ? "open" : row.length > 1 && describeDuration(durationOf(timeline, row))}
      </span>
      <span className="track">
        <i
          className={`tone-${isLater ? "neutral" : view.tone}${view.isWait ? " wait" : ""}`}
          style={{ left: `${start * 100}%`, width: `${(end - start) * 100}%` }}
        />
      </span>
    </div>
  );
}
