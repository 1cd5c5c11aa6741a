import { useRef } from "react";
import type { Run, RunFilter, RunPage } from "../../../src/server/client.ts";
import { api } from "../api/client.ts";
import { LIVE_MS, refresh, useQuery } from "../api/use-query.ts";

export interface RunList {
  runs?: Run[];
  error?: unknown;
  /** Present when there are more. */
  showMore?(): void;
}

const PAGE = 50;

/** The runs that match, kept fresh however many pages are shown. An empty list of statuses matches nothing. */
export function useRuns(filter: RunFilter): RunList {
  const key = JSON.stringify(filter);
  const wanted = useRef({ key, pages: 1 });
  const { data, error } = useQuery(
    key,
    () => readPages(filter, wanted.current.key === key ? wanted.current.pages : 1),
    LIVE_MS,
  );
  const showMore = (): void => {
    wanted.current = { key, pages: (wanted.current.key === key ? wanted.current.pages : 1) + 1 };
    refresh();
  };
  return { runs: data?.runs, error, ...(data?.cursor !== undefined && { showMore }) };
}

async function readPages(filter: RunFilter, pages: number): Promise<RunPage> {
  const all: RunPage = { runs: [] };
  for (let page = 0; page < pages && filter.status?.length !== 0; page++) {
    const { runs, cursor } = await api().list({ ...filter, limit: PAGE, cursor: all.cursor });
    all.runs.push(...runs);
    all.cursor = cursor;
    if (cursor === undefined) break;
  }
  return all;
}
