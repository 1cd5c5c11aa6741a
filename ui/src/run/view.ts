import type { Run } from "../../../src/server/client.ts";
import type { Log } from "../api/use-log.ts";
import type { Query } from "../api/use-query.ts";
import type { Timeline } from "../timeline/row.ts";
import type { Moment } from "./moment.ts";

/** What every view of a run is given. */
export interface ViewProps {
  run: Run;
  log: Log;
  timeline: Timeline;
  /** The stored agent, graph or flow. A workflow and an imported run have none. */
  definition: Query<unknown>;
  /** The position of the last event that counts: the scrubber's, or else the log's last. */
  at: number;
  moment: Moment;
  params: URLSearchParams;
}
