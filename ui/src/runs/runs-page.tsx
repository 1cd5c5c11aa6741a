import type { ReactNode } from "react";
import type { RunFilter } from "../../../src/server/client.ts";
import { needsPerson, STATUSES } from "../../../src/store/rows.ts";
import { api } from "../api/client.ts";
import { useQuery } from "../api/use-query.ts";
import { Empty, Failure, Loading } from "../parts/states.tsx";
import { href } from "../route.ts";
import { Filters, readFilter } from "./filters.tsx";
import { RunTable } from "./run-table.tsx";
import { SPEND_DAYS, Spend } from "./spend.tsx";
import { useRuns } from "./use-runs.ts";

const DAY_MS = 86_400_000;

export function RunsPage({ params }: { params: URLSearchParams }): ReactNode {
  const filter = readFilter(params);
  const statuses = filter.status ?? STATUSES;
  const isFiltered = Object.values(filter).some((value) => value !== undefined);
  const urgent = useRuns({ ...filter, status: statuses.filter(needsPerson) });
  // Children are listed under their parents, unless they need a person or are being looked for.
  const scope: RunFilter = isFiltered ? {} : { parentId: null };
  const others = useRuns({ ...filter, ...scope, status: statuses.filter((status) => !needsPerson(status)) });

  const todayMs = Math.floor(Date.now() / DAY_MS) * DAY_MS;
  const days = Array.from({ length: SPEND_DAYS }, (_, index) => todayMs - (SPEND_DAYS - 1 - index) * DAY_MS);
  const tallies = useQuery("tallies", () => api().tallies(days[0]), 15_000).data;
  const loaded = useQuery("definitions", () => api().definitions()).data;
  const names = [...(loaded ?? []), ...(tallies ?? []), ...(urgent.runs ?? []), ...(others.runs ?? [])].map(
    ({ name }) => name,
  );

  const error = urgent.error ?? others.error;
  const isLoaded = urgent.runs && others.runs;
  const isEmpty = urgent.runs?.length === 0 && others.runs?.length === 0;
  return (
    <div className="page">
      <title>Runs · Keelson</title>
      <div className="page-head">
        <h1>Runs</h1>
        <Filters params={params} names={names} />
      </div>
      {!(isEmpty && !isFiltered) && <Spend days={days} tallies={tallies ?? []} only={filter.name} />}
      <Failure error={error} />
      {!isLoaded && error === undefined && <Loading />}
      {isEmpty && <NoRuns isFiltered={isFiltered} />}
      {isLoaded && !isEmpty && (
        <RunTable
          groups={[
            { title: "Needs a person", ...urgent },
            { title: urgent.runs?.length ? "Everything else" : undefined, ...others },
          ]}
        />
      )}
    </div>
  );
}

function NoRuns({ isFiltered }: { isFiltered: boolean }): ReactNode {
  return isFiltered ? (
    <Empty icon="list" title="No run matches these filters">
      <a href={href(["runs"])}>Clear the filters</a>
    </Empty>
  ) : (
    <Empty icon="list" title="This store has no runs yet">
      <p>
        Start one with <code>keelson run FILE</code> on the same store, and it appears here as it runs.
      </p>
      <p>
        To look around first, try <code>keelson demo --serve</code>.
      </p>
    </Empty>
  );
}
