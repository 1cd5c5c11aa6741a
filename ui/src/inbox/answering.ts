import type { OpenRequest } from "../../../src/server/client.ts";
import type { Action } from "../api/use-action.ts";

/** What every form for a request is given. */
export interface Answering {
  runId: string;
  request: OpenRequest;
  action: Action;
}
