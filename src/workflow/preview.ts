import type { Definition } from "../kernel/definition.ts";
import type { Divergence, Preview, PreviewStep } from "../kernel/preview.ts";
import { findDefinition, unfinishedChildren } from "../kernel/recovery.ts";
import { RunView, readHistory, type Segment } from "../kernel/run-view.ts";
import type { AgentEvent } from "../log/agent/events.ts";
import { hasEnded, type RunRow } from "../store/rows.ts";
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
  const strandedBelow = await previewChildren(run);
  if (strandedBelow) return strandedBelow;
  const open = steps.find(({ reason }) => reason !== undefined) ?? steps.at(-1);
  const resumeAt = next ? describeCommand(next) : (open?.place ?? "its start");
  const summary = "Everything recorded is kept, and no finished call runs again.";
  return { ...report, summary, resumeAt };
}

/** The report of a replay that left the log, with the fork that gets past that and the writes it would repeat. */
export async function stranded(run: RunView<AgentEvent>, divergence: Divergence): Promise<Preview> {
  const { position, recorded, requested } = divergence;
  const fork = forkBefore(run.history, position);
  const hazards = await findRepeats(run, fork.position);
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

/** A run whose unfinished child cannot go on is stranded where it started that child. */
async function previewChildren(run: RunView<AgentEvent>): Promise<Preview | undefined> {
  if (run.segment.findsChildren) return undefined;
  const starts = childStarts(run.history);
  for (const row of await unfinishedChildren(run.services.store, run.id)) {
    const position = starts.get(row.id);
    if (position === undefined) continue;
    const { divergence, summary } = (await replayChild(run, row, { edited: false }))?.preview ?? {};
    if (divergence === undefined) continue;
    const report = await stranded(run, { ...divergence, position });
    return { ...report, summary: `Its child run ${row.id} is stranded. ${summary}` };
  }
  return undefined;
}

/** The position at which each child was started, by its id. */
export function childStarts(history: readonly AgentEntry[]): Map<string, number> {
  return new Map(
    history.flatMap(({ event: { payload }, position }) =>
      "child_run" in payload ? [[payload.child_run, position]] : [],
    ),
  );
}

/** Previews a child under the definition that the replay of its parent asked for. */
export async function replayChild(
  { services, met }: RunView,
  row: RunRow,
  segment: Segment,
): Promise<{ definition: Definition; view: RunView; preview: Preview } | undefined> {
  const definition = met.children.get(row.id) ?? (await findDefinition(services, row));
  if (definition === undefined) return undefined;
  const view = new RunView(
    services,
    row,
    await readHistory(services.store, row, definition.driver.vocabulary),
    segment,
  );
  return { definition, view, preview: await definition.driver.preview(view) };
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
