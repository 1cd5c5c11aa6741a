import type { Definition } from "../kernel/definition.ts";
import type { Preview } from "../kernel/preview.ts";
import { findDefinition } from "../kernel/recovery.ts";
import { RunView } from "../kernel/run-view.ts";
import type { AgentEvent } from "../log/agent/events.ts";
import { KeelsonError } from "../log/errors.ts";
import { nearest } from "../log/suggest.ts";
import { expectDefinition } from "../workflow/context.ts";
import { type ForkPoint, forkBefore, forkPointAt, forkToRetry } from "../workflow/fork-point.ts";

interface Wish {
  node?: string;
  position?: number;
  definition?: Definition;
}

type Origin = RunView<AgentEvent>;

/** Where a fork begins, and whether it will run something other than what its origin ran. */
export async function planFork(origin: Origin, wish: Wish): Promise<{ point: ForkPoint; isEdited: boolean }> {
  const chosen = chosenPoint(origin, wish);
  const { divergence, fork } = (await replay(origin, wish.definition)) ?? {};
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
  return { point, isEdited: hasDiverged || hash !== origin.row.definition };
}

/** Undefined when this process does not have the definition that will drive the fork. */
async function replay(
  { services, row, history }: Origin,
  edited: Definition | undefined,
): Promise<Preview | undefined> {
  const definition = edited ? expectDefinition(edited) : await findDefinition(services, row);
  if (definition && definition.kind !== row.kind) {
    throw new KeelsonError("invalid_definition", {
      message: `Run ${row.id} is of the ${row.kind} "${row.name}", and cannot be forked as a ${definition.kind}.`,
      hint: `Give an edited version of that ${row.kind}.`,
    });
  }
  return definition?.driver.preview(new RunView(services, row, history, { edited: edited !== undefined }));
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
