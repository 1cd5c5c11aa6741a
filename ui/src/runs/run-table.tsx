import { type ReactNode, useRef } from "react";
import type { Run } from "../../../src/server/client.ts";
import { compact, dollars, shortId, whole } from "../format.ts";
import { RunBadge } from "../parts/badge.tsx";
import { Labels } from "../parts/links.tsx";
import { Time } from "../parts/time.tsx";
import { runHref } from "../route.ts";
import { useShortcuts } from "../shortcuts.ts";
import { KindGlyph } from "./kind.tsx";
import type { RunList } from "./use-runs.ts";

const COLUMNS = ["Run", "Status", "Detail", "Events", "Tokens", "Cost", "Started"];

export function RunTable({ groups }: { groups: (RunList & { title?: string })[] }): ReactNode {
  const table = useRef<HTMLTableElement>(null);
  const moveFocus = (by: number): void => {
    const links = [...(table.current?.querySelectorAll<HTMLElement>(".run-link") ?? [])];
    links[Math.max(0, links.indexOf(document.activeElement as HTMLElement) + by)]?.focus();
  };
  useShortcuts({ j: () => moveFocus(1), k: () => moveFocus(-1) });
  return (
    <div className="card">
      <table ref={table} className="run-table">
        <thead>
          <tr>
            {COLUMNS.map((column) => (
              <th key={column} scope="col" className={`column-${column.toLowerCase()}`}>
                {column}
              </th>
            ))}
          </tr>
        </thead>
        {groups.map(({ title, runs = [], showMore }, index) => (
          // biome-ignore lint/suspicious/noArrayIndexKey: groups never change places
          <tbody key={index}>
            {title && runs.length > 0 && (
              <tr className="group-row">
                <th scope="rowgroup" colSpan={COLUMNS.length}>
                  {title}
                </th>
              </tr>
            )}
            {runs.map((run) => (
              <RunRow key={run.id} run={run} />
            ))}
            {showMore && (
              <tr className="more-row">
                <td colSpan={COLUMNS.length}>
                  <button type="button" className="button small" onClick={showMore}>
                    Show older runs
                  </button>
                </td>
              </tr>
            )}
          </tbody>
        ))}
      </table>
    </div>
  );
}

function RunRow({ run }: { run: Run }): ReactNode {
  return (
    <tr className="run-row">
      <td>
        <a className="run-link" href={runHref(run.id)}>
          <KindGlyph kind={run.kind} />
          <strong>{run.name}</strong> <span className="mono muted">{shortId(run.id)}</span>
        </a>
      </td>
      <td>
        <RunBadge run={run} />
      </td>
      <td className="column-detail">
        <div>
          <span>{run.reason}</span>
          <Labels labels={run.labels} most={2} />
        </div>
      </td>
      <td className="column-events">{whole(run.length)}</td>
      <td className="column-tokens">{run.tokens > 0 && compact(run.tokens)}</td>
      <td className="column-cost">{run.costUsd > 0 && dollars(run.costUsd)}</td>
      <td className="column-started">
        <Time atMs={run.createdAtMs} />
      </td>
    </tr>
  );
}
