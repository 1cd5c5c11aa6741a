import type { ReactNode } from "react";
import { api } from "../api/client.ts";
import { LIVE_MS, useQuery } from "../api/use-query.ts";
import { Empty, Failure, Loading } from "../parts/states.tsx";
import { RunTable } from "../runs/run-table.tsx";
import { useRuns } from "../runs/use-runs.ts";
import type { ViewProps } from "./view.ts";

/** The runs that this one started, and those that were forked from it. */
export function RelativesView({ run }: ViewProps): ReactNode {
  const children = useRuns({ parentId: run.id });
  const forks = useQuery(run.id, () => api().forks(run.id), 5 * LIVE_MS);
  const error = children.error ?? forks.error;
  if (!children.runs || !forks.data)
    return <div className="page">{error === undefined ? <Loading /> : <Failure error={error} />}</div>;
  if (children.runs.length + forks.data.length === 0) {
    return (
      <Empty icon="child" title="No children and no forks">
        <p>Sub-agents, the items of a map and other runs that this one starts are listed here.</p>
      </Empty>
    );
  }
  return (
    <div className="relatives">
      <RunTable
        groups={[
          { title: "Forks", runs: forks.data },
          { title: "Children", ...children },
        ]}
      />
    </div>
  );
}
