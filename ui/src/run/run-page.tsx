import { type ReactNode, useState } from "react";
import { isKeelsonError } from "../../../src/log/errors.ts";
import type { Run } from "../../../src/server/client.ts";
import { api } from "../api/client.ts";
import { useLog } from "../api/use-log.ts";
import { LIVE_MS, useQuery } from "../api/use-query.ts";
import { shortId } from "../format.ts";
import { loadDrawing } from "../graph/lazy-view.tsx";
import { Empty, Failure, Loading } from "../parts/states.tsx";
import { href } from "../route.ts";
import { Needs } from "./needs.tsx";
import { RunHeader } from "./run-header.tsx";
import { RunViews } from "./run-views.tsx";

interface Props {
  id: string;
  view: string | undefined;
  params: URLSearchParams;
}

export function RunPage(props: Props): ReactNode {
  const [early] = useState(() =>
    api()
      .log(props.id)
      .catch(() => undefined),
  );
  const { data: run, error } = useQuery(props.id, () => api().run(props.id), LIVE_MS);
  if (isKeelsonError(error, "unknown_run")) {
    return (
      <Empty icon="question" title="This store has no such run">
        <code>{props.id}</code>
        <p>
          An item of a map has no run until its turn comes. Any other run may have been pruned, or be in another store.
        </p>
        <a href={href(["runs"])}>See all runs</a>
      </Empty>
    );
  }
  if (run) return <LoadedRun {...props} run={run} early={early} />;
  return <div className="page">{error === undefined ? <Loading /> : <Failure error={error} />}</div>;
}

function LoadedRun({
  run,
  early,
  view,
  params,
}: Props & { run: Run; early: Promise<string[] | undefined> }): ReactNode {
  const { data: log, error } = useLog(run, early);
  const definition = useQuery(run.definition, () => loadDefinition(run));
  // Views that began without the definition would fold the log a second time when it came.
  const isSettled = definition.data !== undefined || definition.error !== undefined;
  return (
    <div className="page run-page">
      <title>{`${run.name} ${shortId(run.id)} · Keelson`}</title>
      <RunHeader run={run} log={log} />
      <Needs run={run} />
      <Failure error={error} />
      {log && isSettled ? (
        <RunViews run={run} log={log} definition={definition} view={view} params={params} />
      ) : (
        error === undefined && <Loading />
      )}
    </div>
  );
}

async function loadDefinition({ kind, definition, imported }: Run): Promise<unknown> {
  if (kind === "workflow" || imported) return null;
  const [document] = await Promise.all([api().document<unknown>(definition), kind === "graph" && loadDrawing()]);
  return document;
}
