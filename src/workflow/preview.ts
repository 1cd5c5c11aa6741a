import type { Divergence, Preview, PreviewStep, Repeat } from "../kernel/preview.ts";
import type { RunView } from "../kernel/run-view.ts";
import type { AgentEvent } from "../log/agent/events.ts";
import { describeCommand, roleOf } from "./roles.ts";

/** The report of a replay that used the whole log. */
export function compatible(run: RunView<AgentEvent>, next: AgentEvent | undefined): Preview {
  return {
    runId: run.id,
    outcome: "compatible",
    summary: "Everything recorded is kept, and nothing runs again.",
    steps: stepsOf(run, Number.POSITIVE_INFINITY),
    resumeAt: next && describeCommand(next),
    repeats: [],
  };
}

export function stranded(run: RunView<AgentEvent>, divergence: Divergence): Preview {
  const { position, recorded, requested } = divergence;
  const repeats = run.history.slice(position).flatMap(({ event, position }): Repeat[] => {
    if (event.kind !== "ToolCallRequested" || event.payload.effect !== "write") return [];
    const place = String(position);
    return [
      { place, write: event.payload.tool, reason: "it comes after the divergence", consent: place, allowed: false },
    ];
  });
  return {
    runId: run.id,
    outcome: "stranded",
    summary: `At position ${position} the log has ${recorded}, but the code asks for ${requested}.`,
    steps: stepsOf(run, position),
    repeats,
    divergence,
    fork: { position },
  };
}

function stepsOf(run: RunView<AgentEvent>, divergesAt: number): PreviewStep[] {
  return run.history
    .filter(({ event }) => roleOf(event) === "command")
    .map(({ event, position }) => ({
      place: `${position} ${describeCommand(event)}`,
      fate: position < divergesAt ? "kept" : "blocked",
    }));
}
