import { type AgentEnvelope, isHeadEvent } from "../../../src/log/agent/events.ts";
import { type AgentState, foldAgentLog } from "../../../src/log/agent/state.ts";
import { type Checkpoint, foldCheckpoint } from "../../../src/log/flow/checkpoint.ts";
import type { FlowEvent } from "../../../src/log/flow/events.ts";
import { instanceOf } from "../../../src/log/flow/run-path.ts";
import type { Log } from "../api/use-log.ts";
import { dollars, inWords, whole } from "../format.ts";
import { type Look, RESULT_LOOKS, STATUS_LOOKS } from "../parts/badge.tsx";

/** A run at one position of its log. */
export interface Moment {
  look: Look;
  facts: Record<string, string | undefined>;
  values: Record<string, unknown>;
  checkpoint?: Checkpoint;
}

const AGENT_LOOKS: Record<AgentState["status"]["kind"], Look> = {
  NotStarted: STATUS_LOOKS.queued,
  Running: { label: "Running", tone: "info" },
  AwaitingModel: { label: "Awaiting the model", tone: "model" },
  AwaitingTool: { label: "Awaiting a tool", tone: "info" },
  // A log alone cannot tell a write in flight from one in doubt.
  NeedsReconciliation: { label: "Write open", tone: "warn" },
  Suspended: STATUS_LOOKS.suspended,
  BudgetExceeded: STATUS_LOOKS.budget_exceeded,
  Completed: STATUS_LOOKS.completed,
  Failed: STATUS_LOOKS.failed,
  Cancelled: STATUS_LOOKS.cancelled,
  Abandoned: STATUS_LOOKS.abandoned,
};

const FLOW_LOOKS: Record<Checkpoint["status"], Look> = {
  running: AGENT_LOOKS.Running,
  suspended: { label: "Paused", tone: "warn" },
  awaitingHuman: STATUS_LOOKS.suspended,
  finished: { label: "Finished", tone: "neutral" },
};

export function momentAt(log: Log, at: number): Moment {
  return log.vocabulary === "flow" ? flowMoment(log.events.slice(0, at + 1)) : agentMoment(log.events.slice(0, at + 1));
}

function agentMoment(events: AgentEnvelope[]): Moment {
  const { status, usage, pending_call, pending_calls } = foldAgentLog(events);
  const head = events[0]?.event;
  const costUsd = events.reduce(
    (usd, { event: { payload } }) => usd + ("cost_usd" in payload ? (payload.cost_usd ?? 0) : 0),
    0,
  );
  return {
    look: AGENT_LOOKS[status.kind],
    facts: {
      Tokens: usage.input_tokens > 0 ? `${whole(usage.input_tokens)} in, ${whole(usage.output_tokens)} out` : undefined,
      Cost: costUsd > 0 ? dollars(costUsd) : undefined,
      Reason: "reason" in status ? status.reason : undefined,
    },
    values: {
      Output: status.kind === "Completed" ? status.output : undefined,
      Error: status.kind === "Failed" ? status.error : undefined,
      [pending_calls ? "Open calls" : "Open call"]: pending_calls ?? pending_call,
      Input: head && isHeadEvent(head) ? head.payload.input : undefined,
    },
  };
}

function flowMoment(events: FlowEvent[]): Moment {
  const checkpoint = foldCheckpoint(events);
  if (!checkpoint) return { look: STATUS_LOOKS.queued, facts: {}, values: {} };
  const { status, frontier, completed, humanPending, paramsSnapshot } = checkpoint;
  const last = events.at(-1)?.payload;
  const verdict = last?.type === "runFinished" ? last.verdict?.status : undefined;
  return {
    checkpoint,
    look: verdict ? { ...RESULT_LOOKS[verdict], label: `Verdict ${verdict}` } : FLOW_LOOKS[status],
    facts: {
      At: `${instanceOf(frontier.runPath)} (${inWords(frontier.state).toLowerCase()})`,
      "Steps ended": whole(completed.length),
      Question: humanPending?.prompt,
    },
    values: {
      Outputs: last?.type === "runFinished" ? last.outputs : undefined,
      "Open action": frontier.pendingIntent,
      Params: paramsSnapshot,
    },
  };
}
