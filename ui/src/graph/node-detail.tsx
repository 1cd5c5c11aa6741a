import type { ReactNode } from "react";
import { describeDuration } from "../../../src/flow/report/wording.ts";
import type { GraphNode } from "../../../src/graph/document.ts";
import { count } from "../format.ts";
import { Badge, EffectBadge, Glyph } from "../parts/badge.tsx";
import { Facts, Section, ValueSection } from "../parts/section.tsx";
import { runHref } from "../route.ts";
import { ForkButton } from "../run/fork-button.tsx";
import type { ViewProps } from "../run/view.ts";
import { durationOf, rowAt } from "../timeline/row.ts";
import { lookOf, NODE_ICONS, type Visit } from "./progress.ts";

const MOST_ROWS = 50;

export function NodeDetail({
  run,
  timeline,
  at,
  moment,
  params,
  node,
  visit,
}: ViewProps & { node: GraphNode; visit: Visit | undefined }): ReactNode {
  const { id, name = id, ...settings } = node.payload;
  const hasRun = visit !== undefined && visit.state !== "skipped";
  const end = visit?.to ?? at;
  const inside = hasRun ? timeline.rows().filter(([first]) => first > visit.from && first <= end) : [];
  const views = inside.slice(0, MOST_ROWS).map((row) => ({ position: row[0], ...timeline.describe(rowAt(row, at)) }));
  const winner = visit?.fold?.converged;
  return (
    <>
      <div className="side-head">
        <Glyph icon={NODE_ICONS[node.kind]} tone="neutral" />
        <h2>{name}</h2>
        <Badge {...lookOf(visit, moment.look)} />
      </div>
      <Facts
        facts={{
          Node: <code>{id}</code>,
          Took: visit?.state === "exited" && describeDuration(durationOf(timeline, [visit.from, end])),
          Reason: visit?.reason,
          Case: visit?.branch_case,
          Winner: winner && `pass ${winner.winner_index}: ${winner.reason}`,
        }}
      />
      {hasRun && (
        <div className="buttons">
          <ForkButton run={run} from={{ node: id }} />
        </div>
      )}
      {views.length > 0 && (
        <Section title="What it did">
          <ul className="links">
            {views.map((view) => (
              <li key={view.position}>
                <a
                  href={
                    view.childId
                      ? runHref(view.childId)
                      : runHref(run.id, "timeline", { event: view.position, at: params.get("at") ?? undefined })
                  }
                >
                  <Glyph icon={view.icon} tone={view.tone} />
                  <strong>{view.title}</strong>
                  {view.effect && <EffectBadge effect={view.effect} />}
                  {view.flag && <Badge {...view.flag} />}
                  <span className="line-summary">{view.summary}</span>
                </a>
              </li>
            ))}
          </ul>
          {inside.length > MOST_ROWS && (
            <a href={runHref(run.id, "timeline", { event: inside[MOST_ROWS]?.[0] })}>
              {count(inside.length - MOST_ROWS, "more line")} in the timeline
            </a>
          )}
        </Section>
      )}
      <ValueSection title="Definition" value={settings} />
    </>
  );
}
