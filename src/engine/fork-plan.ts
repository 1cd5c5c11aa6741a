import type { Definition } from "../kernel/definition.ts";
import type { Preview } from "../kernel/preview.ts";
import { asDeployed, findDefinition } from "../kernel/recovery.ts";
import { RunView } from "../kernel/run-view.ts";
import type { AgentEvent } from "../log/agent/events.ts";
import { KeelsonError } from "../log/errors.ts";
import { nearest } from "../log/suggest.ts";
import { expectDefinition } from "../workflow/context.ts";
import { type ForkPoint, forkBefore, forkPointAt, forkToRetry } from "../workflow/fork-point.ts";
import { childStarts, replayChild } from "../workflow/preview.ts";
import { findRepeats, type Hazard } from "../workflow/repeats.ts";

interface Wish {
  node?: string;
  position?: number;
  definition?: Definition;
}

type Origin = RunView<AgentEvent>;

/** Where a fork begins, and the writes that it would repeat. */
export async function planFork(origin: Origin, wish: Wish): Promise<{ point: ForkPoint; hazards: Hazard[] }> {
  const chosen = chosenPoint(origin, wish);
  const { view = origin, preview } = (await replay(origin, wish.definition)) ?? {};
  const { divergence, fork } = preview ?? {};
  const point = chosen ?? defaultPoint(origin, fork);
  if (divergence && divergence.position < point.position) {
    const { position, recorded, requested } = divergence;
    throw new KeelsonError("divergence", {
      message: `The fork would keep ${recorded} at position ${position}, where the definition asks for ${requested}.`,
      hint: `Fork from position ${fork?.position} or earlier.`,
      details: { ...divergence, fork },
    });
  }
  const hash = wish.definition?.driver.hash ?? origin.row.definition;
  // Without the definition at hand, a run that is blocked must be taken to have met an edit.
  const hasDiverged = divergence !== undefined || origin.memo.blocked?.code === "divergence";
  const all = await findRepeats(origin, point.position);
  const writes = all.filter(({ isIdempotent }) => !isIdempotent);
  const isEdited = hasDiverged || hash !== origin.row.definition;
  const mayChangeKeys = writes.length < all.length && (isEdited || (await hasHiddenEdit(view, point.position)));
  return { point, hazards: mayChangeKeys ? all : writes };
}

/** An edit from `from` on that a replay gets past: a patch that it skipped, or other code for a finished child. */
async function hasHiddenEdit(replayed: Origin, from: number): Promise<boolean> {
  if ((replayed.met.skippedPatchAt ?? 0) >= from) return true;
  for (const id of childStarts(replayed.history.slice(from)).keys()) {
    const row = await replayed.services.store.run(id);
    const child = row && row.kind !== "flow" && (await replayChild(replayed, row, { findsChildren: true }));
    if (!child) continue;
    if (child.definition.driver.hash !== row.definition || child.preview.divergence) return true;
    if (await hasHiddenEdit(child.view as Origin, 1)) return true;
  }
  return false;
}

/** Undefined when this process does not have the definition that will drive the fork. */
async function replay(
  { services, row, history }: Origin,
  edited: Definition | undefined,
): Promise<{ view: Origin; preview: Preview } | undefined> {
  const definition = edited ? expectDefinition(edited) : await findDefinition(services, row);
  if (definition === undefined) return undefined;
  if (definition.kind !== row.kind) {
    throw new KeelsonError("invalid_definition", {
      message: `Run ${row.id} is of the ${row.kind} "${row.name}", and cannot be forked as a ${definition.kind}.`,
      hint: `Give an edited version of that ${row.kind}.`,
    });
  }
  const view = new RunView(edited ? asDeployed(services, definition) : services, row, history, {
    edited: edited !== undefined,
  });
  return { view, preview: await definition.driver.preview(view) };
}

function chosenPoint(origin: Origin, { node, position }: Wish): ForkPoint | undefined {
  if (node !== undefined && position !== undefined) {
    throw new KeelsonError("invalid_option", { message: "A fork begins at a node or at a position, not both." });
  }
  if (node !== undefined) return { ...atPosition(origin, entryOf(origin, node)), node };
  return position === undefined ? undefined : atPosition(origin, position);
}

function entryOf({ id, row, history }: Origin, node: string): number {
  if (row.kind !== "graph") {
    throw new KeelsonError("not_a_graph_run", {
      message: `Run ${id} is of the ${row.kind} "${row.name}", which has no nodes.`,
      hint: "Fork it from a position. `keelson history ID` shows them.",
    });
  }
  const entered = new Map(
    history.flatMap(({ event, position }) => (event.kind === "NodeEntered" ? [[event.payload.node, position]] : [])),
  );
  const position = entered.get(node);
  if (position !== undefined) return position;
  const meant = nearest(String(node), [...entered.keys()]);
  throw new KeelsonError("invalid_fork_node", {
    message: `Run ${id} has not entered a node ${JSON.stringify(node)}.`,
    hint: meant ? `Did you mean "${meant}"?` : "`keelson history ID` shows the nodes that it has entered.",
    details: { node },
  });
}

function atPosition({ id, history }: Origin, wanted: number): ForkPoint {
  const isInLog = Number.isInteger(wanted) && wanted >= 1 && wanted <= history.length;
  const position = forkPointAt(history, isInLog ? wanted : history.length);
  if (position === wanted) return { position };
  const why = isInLog ? "a call or child is open there, or the run has ended" : `its log has ${history.length} events`;
  throw new KeelsonError("invalid_fork_position", {
    message: `Run ${id} cannot be forked at position ${wanted}: ${why}.`,
    hint: `A fork keeps the events below its position, and at least the first. Position ${position} would work.`,
    details: { position },
  });
}

function defaultPoint({ id, row, history, memo }: Origin, pastDivergence: ForkPoint | undefined): ForkPoint {
  const retry = row.status === "failed" ? forkToRetry(history) : undefined;
  const { position } = (memo.blocked?.code === "divergence" ? memo.blocked.details : {}) as { position?: number };
  const past = pastDivergence ?? (position === undefined ? undefined : forkBefore(history, position));
  const point = past && retry && retry.position < past.position ? retry : (past ?? retry);
  if (point) return point;
  throw new KeelsonError("invalid_fork_position", {
    message: `Run ${id} has neither failed nor diverged, so a fork needs to be told where to begin.`,
    hint: "Give a node or a position. `keelson history ID` shows both.",
  });
}
