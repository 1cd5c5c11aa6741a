import { chain } from "../kernel/chain.ts";
import type { Definition } from "../kernel/definition.ts";
import { readDetail, storeSummary } from "../kernel/detail.ts";
import type { Kernel } from "../kernel/kernel.ts";
import { checkName, documentBlobs, identityOf } from "../kernel/new-run.ts";
import type { Repeat } from "../kernel/preview.ts";
import { uuidV7 } from "../kernel/random.ts";
import { RunView, readHistory, summarize } from "../kernel/run-view.ts";
import { type AgentEvent, type ForkOrigin, isHeadEvent } from "../log/agent/events.ts";
import { assert, KeelsonError } from "../log/errors.ts";
import type { Json } from "../log/json/value.ts";
import { refuseUnknownKeys } from "../log/settings.ts";
import { readBlob } from "../store/large-values.ts";
import type { NewBlob, NewRun, RunRow } from "../store/rows.ts";
import type { Store } from "../store/store.ts";
import type { ForkPoint } from "../workflow/fork-point.ts";
import type { AgentEntry } from "../workflow/recording.ts";
import { forkRecordPrefix, forksOf, type Hazard, toRepeat } from "../workflow/repeats.ts";
import { agentVocabulary } from "../workflow/vocabulary.ts";
import { refuseImported } from "./find-run.ts";
import { planFork } from "./fork-plan.ts";

export interface ForkOptions {
  /** Graphs: run again from this node. With no node or position, from where the run failed or diverged. */
  node?: string;
  /** Keep the events below this position. */
  position?: number;
  /** The `consent` of each write that may be sent again. */
  acknowledgeWrites?: readonly number[] | "all";
  /** Only say what the fork would repeat. */
  dryRun?: boolean;
  /** An edited definition, for the fork to go on with. */
  definition?: Definition;
  /** Where the edited definition was loaded from, for whoever resumes the fork. */
  source?: Json;
  /** The fork's id. One that is taken is refused, so a retried request cannot make two forks. */
  id?: string;
}

export interface ForkResult extends ForkPoint {
  /** Absent in a dry run. */
  runId?: string;
  repeats: Repeat[];
}

const OPTIONS = ["node", "position", "acknowledgeWrites", "dryRun", "definition", "source", "id"];

/** The origin is only read. */
export async function forkRun(kernel: Kernel, origin: RunRow, options: ForkOptions = {}): Promise<ForkResult> {
  checkOptions(origin, options);
  const { store } = kernel;
  const history = await readHistory(store, origin, agentVocabulary);
  const { point, hazards } = await planFork(new RunView(kernel, origin, history, {}), options);
  if (origin.status !== "abandoned") refuseOpenWrites(origin, hazards);
  const { acknowledgeWrites: acknowledged = [], definition } = options;
  const named = new Set(acknowledged === "all" ? [] : acknowledged.map(String));
  const repeats = hazards.map((hazard) => toRepeat(hazard, acknowledged === "all" || named.has(hazard.consent)));
  const result = { ...point, repeats };
  if (options.dryRun) return result;
  refuseUnacknowledged(origin, result);

  const { id = uuidV7(kernel.clock.now(), kernel.random) } = options;
  const from: ForkOrigin = {
    run_id: origin.id,
    through_seq: point.position - 1,
    from_node: point.node,
    graph_hash: origin.kind === "graph" ? origin.definition : undefined,
    acknowledged_writes: [...new Set(repeats.map(({ consent }) => Number(consent)))].sort((a, b) => a - b),
  };
  const kept = history.slice(0, point.position).map((entry) => withOrigin(entry, from, definition));
  const run = newFork(origin, kept, { ...options, id, atMs: kernel.clock.now() });
  const blobs = [...(await inheritedBlobs(store, origin, id)), ...(definition ? documentBlobs(definition, id) : [])];
  const records = [{ key: `${forkRecordPrefix(origin.id)}${id}`, value: id, runId: id }];
  if (definition) kernel.load(definition);
  if (await kernel.create(run, { blobs, records })) throw idTaken(id);
  kernel.include(id);
  return { runId: id, ...result };
}

/** Oldest first. */
export function listForks({ store }: Kernel, runId: string): Promise<RunRow[]> {
  return forksOf(store, runId);
}

function checkOptions(origin: RunRow, options: ForkOptions): void {
  refuseUnknownKeys("invalid_option", "The argument of fork()", options, OPTIONS);
  const { id, acknowledgeWrites: acknowledged = [] } = options;
  if (id !== undefined) checkName("the id of a run", id);
  if (acknowledged !== "all" && !Array.isArray(acknowledged)) {
    throw new KeelsonError("invalid_option", { message: 'acknowledgeWrites must be a list of positions, or "all".' });
  }
  refuseImported(origin);
  if (origin.vocabulary === agentVocabulary.name) return;
  throw new KeelsonError("not_forkable", {
    message: `Run ${origin.id} is of a flow, which is repaired in place instead of forked.`,
    hint: "Edit the flow, then see what that would do: keelson resume ID FILE --preview.",
  });
}

function refuseOpenWrites({ id }: RunRow, hazards: Hazard[]): void {
  const open = hazards.find(({ isOpen }) => isOpen);
  if (open === undefined) return;
  throw new KeelsonError("origin_needs_reconciliation", {
    message: `Run ${id} cannot be forked while it is not known what became of ${open.write} at position ${open.place}.`,
    hint: "Let that write finish, or settle it with `keelson resolve`, or abandon the run. Then fork it.",
    details: { runId: id },
  });
}

const MAX_LISTED = 10;

function refuseUnacknowledged({ id }: RunRow, result: ForkResult): void {
  const refused = result.repeats.filter(({ allowed }) => !allowed);
  if (refused.length === 0) return;
  const lines = refused.slice(0, MAX_LISTED).map(({ place, write, reason }) => `${place}: ${write}: ${reason}`);
  if (refused.length > MAX_LISTED) lines.push(`and ${refused.length - MAX_LISTED} more`);
  throw new KeelsonError("write_replay_hazard", {
    message: [`A fork of run ${id} at position ${result.position} would send these again:`, ...lines].join("\n  "),
    hint: 'Nothing was changed. Fork from a later point, or acknowledge each by its position, or "all".',
    details: { ...result },
  });
}

function idTaken(runId: string): KeelsonError {
  const message = `Run ${runId} already exists.`;
  return new KeelsonError("run_exists", { message, hint: "Choose another id for the fork.", details: { runId } });
}

/** An agent's head keeps its hash, because the turns that follow it were taken under that prompt. */
function withOrigin(entry: AgentEntry, forked_from: ForkOrigin, edited: Definition | undefined): AgentEntry {
  const { event } = entry;
  if (entry.position > 0) return entry;
  assert(isHeadEvent(event), "a log has no head");
  const hash = edited?.kind === "graph" ? edited.driver.hash : forked_from.graph_hash;
  const payload = { ...event.payload, ...(hash !== undefined && { graph_hash: hash }), forked_from };
  return { ...entry, event: { kind: event.kind, payload } as AgentEvent };
}

/** A fork is the root of its own tree, with its origin's settings and the same derived keys. */
function newFork(
  origin: RunRow,
  kept: AgentEntry[],
  { id, atMs, definition, source }: ForkOptions & { id: string; atMs: number },
): NewRun {
  const { inputHash, settings: inherited, lineage = origin.id } = readDetail(origin).memo;
  const settings = source === undefined ? inherited : { ...inherited, source };
  const identity = definition ? identityOf(definition) : origin;
  // Its requests open once a worker has replayed it.
  const summary = { ...summarize(agentVocabulary, kept).summary(false), status: "queued" as const, requests: [] };
  const { kind, vocabulary, labels, queue, queueKey } = origin;
  return {
    ...storeSummary(identity, summary, { inputHash, settings, lineage }),
    ...{ id, kind, vocabulary, labels, queue, queueKey, parentId: null, rootId: id, createdAtMs: atMs, wakeAtMs: 0 },
    entries: chain(
      id,
      kept.map((entry) => agentVocabulary.encode(id, entry)),
    ),
  };
}

/** The fork must still find its stored definitions when its origin has been pruned. */
async function inheritedBlobs(store: Store, { rootId }: RunRow, runId: string): Promise<NewBlob[]> {
  const documents = (await store.blobsOf(rootId)).filter((hash) => hash.startsWith("sha256:"));
  return Promise.all(documents.map(async (hash) => ({ hash, bytes: await readBlob(store, hash), runId })));
}
