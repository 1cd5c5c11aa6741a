import type { ReactNode } from "react";
import { describeDuration } from "../../../src/flow/report/wording.ts";
import { isHeadEvent } from "../../../src/log/agent/events.ts";
import type { Run } from "../../../src/server/client.ts";
import { hasEnded } from "../../../src/store/rows.ts";
import type { Log } from "../api/use-log.ts";
import { dollars, whole } from "../format.ts";
import { Badge, RunBadge } from "../parts/badge.tsx";
import { CopyButton } from "../parts/copy.tsx";
import { Labels, RunLink } from "../parts/links.tsx";
import { Facts } from "../parts/section.tsx";
import { Time } from "../parts/time.tsx";
import { KindGlyph } from "../runs/kind.tsx";
import { Steering } from "./steering.tsx";

export function RunHeader({ run, log }: { run: Run; log: Log | undefined }): ReactNode {
  const head = log?.vocabulary === "agent" ? log.events[0]?.event : undefined;
  const origin = head && isHeadEvent(head) ? head.payload.forked_from : undefined;
  const isOver = hasEnded(run.status);
  const facts = {
    Run: (
      <>
        <span className="mono">{run.id}</span>
        <CopyButton label="Copy the run's id" text={() => run.id} />
      </>
    ),
    Started: <Time atMs={run.createdAtMs} />,
    Took: isOver && describeDuration(run.updatedAtMs - run.createdAtMs),
    Wakes: run.status === "waiting" && run.wakeAtMs ? <Time atMs={run.wakeAtMs} /> : undefined,
    Tokens: run.tokens > 0 && whole(run.tokens),
    Cost: run.costUsd > 0 && dollars(run.costUsd),
    Parent: run.parentId ? <RunLink id={run.parentId} /> : undefined,
    "Forked from": origin && <RunLink id={origin.run_id} />,
  };
  return (
    <div className="run-header">
      <div className="run-title">
        <KindGlyph kind={run.kind} />
        <h1>{run.name}</h1>
        <span role="status">
          <RunBadge run={run} />
        </span>
        {run.imported && <Badge tone="neutral" label="Imported" />}
        <Labels labels={run.labels} />
        {!isOver && !run.imported && <Steering run={run} />}
      </div>
      <Facts facts={facts} inline />
    </div>
  );
}
