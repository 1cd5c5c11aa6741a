import type { Divergence, Preview, PreviewStep } from "../kernel/preview.ts";
import type { RunView } from "../kernel/run-view.ts";
import type { AgentEvent } from "../log/agent/events.ts";
import { hasEnded } from "../store/rows.ts";
import { forkBefore } from "./fork-point.ts";
import type { AgentEntry } from "./recording.ts";
import { findRepeats, toRepeat } from "./repeats.ts";
import { describeCommand, roleOf, subjectOf } from "./roles.ts";

/** The report of a replay that used the whole log. */
export async function compatible(run: RunView<AgentEvent>, next: AgentEvent | undefined): Promise<Preview> {
  const { history, row } = run;
  const steps = stepsOf(history);
  const report = { runId: run.id, outcome: "compatible" as const, steps, repeats: [] };
  if (hasEnded(row.status)) {
    return {
      ...report,
      summary: `The definition matches the whole log. The run is ${row.status}, so nothing would run.`,
    };
  }
  const open = steps.find(({ reason }) => reason !== undefined);
  const resumeAt = next ? describeCommand(next) : open?.place;
  const summary = "Everything recorded is kept, and no finished call runs again.";
  return { ...report, summary, ...(resumeAt !== undefined && { resumeAt }) };
}

/** The report of a replay that left the log, with the fork that gets past that and the writes it would repeat. */
export async function stranded(run: RunView<AgentEvent>, divergence: Divergence): Promise<Preview> {
  const { position, recorded, requested } = divergence;
  const fork = forkBefore(run.history, position);
  const hazards = await findRepeats(run.history, fork.position, { store: run.services.store, isEdited: true });
  const steps = shownCommands(run.history).map((entry): PreviewStep => {
    const place = placeOf(entry);
    if (entry.position < fork.position) return { place, fate: "kept" };
    if (entry.position < position) return { place, fate: "rerun", reason: "a fork cannot begin after it" };
    return { place, fate: "blocked", ...(entry.position === position && { reason: `now asks for ${requested}` }) };
  });
  return {
    runId: run.id,
    outcome: "stranded",
    summary: `At position ${position} the log has ${recorded}, but the definition asks for ${requested}.`,
    steps,
    repeats: hazards.map((hazard) => toRepeat(hazard, false)),
    divergence,
    fork,
  };
}

/** A map's own event stands for its children, and a node's entry for its exit. */
function shownCommands(history: readonly AgentEntry[]): AgentEntry[] {
  const implied = ["MapIterationStarted", "NodeExited", "FoldIterationJoined"];
  return history.filter(({ event }) => roleOf(event) === "command" && !implied.includes(event.kind));
}

function placeOf({ position, event }: AgentEntry): string {
  return `${position} ${describeCommand(event)}`;
}

function stepsOf(history: readonly AgentEntry[]): PreviewStep[] {
  const outcomes = new Map<unknown, number>();
  for (const { event } of history) {
    if (roleOf(event) === "outcome") outcomes.set(subjectOf(event), (outcomes.get(subjectOf(event)) ?? 0) + 1);
  }
  const hasExited = roleOf((history.at(-1) as AgentEntry).event) === "end";
  return shownCommands(history).map((entry) => ({
    place: placeOf(entry),
    fate: "kept",
    ...(!hasExited && unfinished(entry, outcomes)),
  }));
}

/** What becomes of a request that has no outcome yet. */
function unfinished(
  { event: { kind, payload }, position }: AgentEntry,
  outcomes: ReadonlyMap<unknown, number>,
): Partial<PreviewStep> | undefined {
  if (kind === "MapFannedOut") {
    const left = (payload.items as unknown[]).length - (outcomes.get(payload.node) ?? 0);
    return left > 0 ? { reason: `${left} of its child runs are still to be joined` } : undefined;
  }
  if (outcomes.has(position)) return undefined;
  if (kind === "ToolCallRequested" && payload.effect === "write") {
    return { reason: "it has no result yet, and is sent again only once it is known not to have happened" };
  }
  if (kind === "ToolCallRequested" || kind === "ModelCallRequested") {
    return { fate: "rerun", reason: "it has no result yet" };
  }
  return kind === "Suspended" || kind === "TimerStarted" || kind === "ChildStarted"
    ? { reason: "still open" }
    : undefined;
}
