import type { AgentEnvelope, AgentEvent } from "../../../src/log/agent/events.ts";
import { timeToMs } from "../../../src/log/agent/time.ts";
import { describeAgentRow } from "./describe-agent-row.ts";
import { once, type Row, type Timeline } from "./row.ts";

const WAIT_ENDS = ["Resumed", "TimerFired", "SignalReceived", "AttemptStarted", "CancelRequested", "RunAbandoned"];

export function agentTimeline(log: AgentEnvelope[]): Timeline {
  const eventAt = (position: number): AgentEvent => (log[position] as AgentEnvelope).event;
  return {
    rows: once(() => groupRows(log)),
    timesMs: log.map(({ recorded_at }) => timeToMs(recorded_at)),
    describe: (row) => describeAgentRow(eventAt(row[0]), row.slice(1).map(eventAt)),
    encloses: (position) => /^(NodeEntered|FoldIterationStarted)$/.test(eventAt(position).kind),
    endsWait(position) {
      const { kind, payload } = eventAt(position);
      return WAIT_ENDS.includes(kind) || "settled_by" in payload;
    },
  };
}

function groupRows(log: AgentEnvelope[]): Row[] {
  const rows: Row[] = [];
  const open = new Map<number | string | undefined, Row>();
  for (const [position, { event }] of log.entries()) {
    const subject = continued(event);
    const row = subject === position ? undefined : open.get(subject);
    if (row) {
      row.push(position);
      if (typeof subject === "string") open.delete(subject);
      continue;
    }
    const added: Row = [position];
    rows.push(added);
    open.set(position, added).set(opened(event) ?? position, added);
  }
  return rows;
}

/** The name under which later events find this one, when they do not give its position. */
function opened({ kind, payload }: AgentEvent): string | undefined {
  if (kind === "Suspended" || kind === "BudgetExceeded") return "question";
  if (kind === "SignalAwaited") return `signal ${payload.name}`;
  if (kind === "NodeEntered") return `node ${payload.node}`;
  if (kind === "MapIterationStarted" || kind === "FoldIterationStarted")
    return `round ${payload.index} ${payload.node}`;
  return undefined;
}

function continued({ kind, payload }: AgentEvent): number | string | undefined {
  if (kind === "Resumed") return payload.seq ?? "question";
  if (kind === "SignalReceived") return `signal ${payload.name}`;
  if (kind === "NodeExited") return `node ${payload.node}`;
  if (kind === "MapIterationJoined" || kind === "FoldIterationJoined") return `round ${payload.index} ${payload.node}`;
  return "seq" in payload ? payload.seq : undefined;
}
