import { type ReactNode, useDeferredValue, useMemo, useRef } from "react";
import { count } from "../format.ts";
import { LongList } from "../parts/long-list.tsx";
import { Split } from "../parts/split.tsx";
import { Empty } from "../parts/states.tsx";
import { positionParam, setParams } from "../route.ts";
import type { ViewProps } from "../run/view.ts";
import { useShortcuts } from "../shortcuts.ts";
import { depthsOf, type Row, rowAt, scaleOf } from "./row.ts";
import { RowDetail } from "./row-detail.tsx";
import { RowLine } from "./row-line.tsx";
import { StatePanel } from "./state-panel.tsx";

export function TimelineView(props: ViewProps): ReactNode {
  const { log, timeline, at, params } = props;
  const search = useRef<HTMLInputElement>(null);
  useShortcuts({ "/": () => search.current?.focus() });
  const query = useDeferredValue(params.get("find") ?? "").toLowerCase();
  const rows = useMemo(() => matching(timeline.rows(), log.lines, query), [timeline, log, query]);
  const scale = useMemo(() => scaleOf(timeline), [timeline]);
  const depths = useMemo(() => depthsOf(timeline), [timeline]);

  const picked = positionParam(params, "event");
  const marked = picked ?? (params.has("at") ? at : undefined);
  const index = marked === undefined ? -1 : rows.findIndex((row) => row.includes(marked));
  const row = picked === undefined ? undefined : rows[index];
  return (
    <Split
      label="Details"
      side={row ? <RowDetail key={row[0]} {...props} row={rowAt(row, at)} /> : <StatePanel {...props} />}
    >
      <div className="list-head">
        <input
          ref={search}
          type="search"
          aria-label="Find in the log"
          placeholder="Find in the log"
          value={params.get("find") ?? ""}
          onChange={({ target }) => setParams({ find: target.value })}
        />
        <span className="muted">
          {query ? count(rows.length, "match", "matches") : count(log.lines.length, "event")}
        </span>
      </div>
      {rows.length === 0 ? (
        <Empty icon="list" title="No event holds this text" />
      ) : (
        <LongList
          label="Timeline"
          length={rows.length}
          selected={index < 0 ? undefined : index}
          onSelect={(chosen) => setParams({ event: rows[chosen]?.[0] })}
          follows={props.run.status === "running" && marked === undefined}
        >
          {(shown) => <RowLine timeline={timeline} scale={scale} depths={depths} row={rows[shown] as Row} at={at} />}
        </LongList>
      )}
    </Split>
  );
}

function matching(rows: Row[], lines: string[], query: string): Row[] {
  if (query === "") return rows;
  // The lines are JSON, in which a quote or a backslash of the user's text is escaped.
  const spellings = [query, JSON.stringify(query).slice(1, -1)];
  return rows.filter((row) =>
    row.some((position) => spellings.some((text) => lines[position]?.toLowerCase().includes(text))),
  );
}
