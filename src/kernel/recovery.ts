import { describeError, isKeelsonError, KeelsonError } from "../log/errors.ts";
import type { Json } from "../log/json/value.ts";
import type { Append } from "../store/changes.ts";
import { type RunRow, UNFINISHED_STATUSES } from "../store/rows.ts";
import type { Store } from "../store/store.ts";
import { deferred } from "./deferred.ts";
import type { Definition } from "./definition.ts";
import { type Block, readDetail, storeSummary } from "./detail.ts";
import type { OwnedRun } from "./owned-run.ts";
import { isProvablyDead } from "./owner.ts";
import { Registry } from "./registry.ts";
import { RunView, readHistory } from "./run-view.ts";
import type { Services } from "./services.ts";

const CRASH_LIMIT = 10;
const SUSPECT_FROM = 4;
const LONGEST_TRIAL_MS = 30_000;

/** Notes that the last owner did not give the run back. It throws when that has become a habit. */
export function noteTakeover(run: OwnedRun, displaced: { owner: string; ownedFrom: number }): void {
  const { memo, summarizer } = run;
  if (displaced.ownedFrom < run.length && isProvablyDead(displaced.owner)) {
    memo.death = { from: displaced.ownedFrom, to: run.length, atMs: run.services.clock.now() };
  }
  const { progress } = summarizer;
  const before = memo.crashes?.progress === progress ? memo.crashes : undefined;
  const count = (before?.count ?? 0) + ((before?.count ?? 0) < SUSPECT_FROM || before?.isOnTrial ? 1 : 0);
  memo.crashes = count < CRASH_LIMIT ? { progress, count } : undefined;
  run.saveMemo();
  if (count < CRASH_LIMIT) return;
  throw new KeelsonError("crash_loop", {
    message: `Its process died ${CRASH_LIMIT} times in a row at the same point.`,
    hint: "Find what ends the process, such as a lack of memory or a call to process.exit, then resume the run.",
  });
}

/** Runs that keep dying together are tried one at a time, so that only the one that kills the process is blocked. */
export class Trials {
  private last: Promise<void> = Promise.resolve();

  async awaitTurn(run: OwnedRun): Promise<void> {
    const { crashes } = run.memo;
    if (crashes === undefined || crashes.count < SUSPECT_FROM) return;
    const before = this.last;
    const over = deferred();
    this.last = before.then(() => over.promise);
    run.onHalt(over.resolve);
    run.onProgress = over.resolve;
    await before;
    void over.promise.then(run.services.clock.setTimer(LONGEST_TRIAL_MS, over.resolve, "upkeep"));
    crashes.isOnTrial = true;
    run.saveMemo();
  }
}

/** A child that was not started from a loaded definition gets its parent's, since a name alone may mean several. */
export async function findDefinition(services: Services, run: RunRow): Promise<Definition | undefined> {
  const { registry, store } = services;
  const known = registry.boundTo(run.id) ?? (readDetail(run).memo.isParents ? undefined : registry.find(run));
  if (known || run.parentId === null) return known;
  const parent = await store.run(run.parentId);
  const definition = parent && (await findDefinition(services, parent));
  if (parent === undefined || definition === undefined) return registry.loadedAs(run.key);
  const declared = definition.driver.children?.filter(({ driver }) => driver.key === run.key) ?? [];
  const isCode = definition.kind === "workflow";
  const exact = declared.find(({ driver }) => driver.hash === run.definition) ?? (!isCode && registry.findExact(run));
  if (exact) return exact;
  // A replay that began before this child was created does not know it.
  await registry.searches.get(parent.id);
  if (!registry.boundTo(run.id)) await replayForChildren(services, parent.id, definition);
  if (isCode) return registry.boundTo(run.id) ?? registry.loadedAs(run.key);
  return registry.boundTo(run.id) ?? registry.findExact(run) ?? declared[0] ?? registry.find(run);
}

/** Replaying a parent, with no effect, binds all of its open children. Those that wake together share one replay. */
function replayForChildren(services: Services, parentId: string, { driver }: Definition): Promise<unknown> {
  const { registry, store } = services;
  const replay = async (): Promise<void> => {
    const parent = await store.run(parentId);
    if (parent === undefined) return;
    const history = await readHistory(store, parent, driver.vocabulary);
    const view = new RunView(services, parent, history, { findsChildren: true });
    await driver.preview(view);
    for (const { id } of await unfinishedChildren(store, parentId)) {
      const definition = view.met.children.get(id);
      if (definition && !registry.boundTo(id)) registry.bind(id, definition);
    }
  };
  const search = registry.searches.get(parentId) ?? replay().finally(() => registry.searches.delete(parentId));
  registry.searches.set(parentId, search);
  return search;
}

export function unfinishedChildren(store: Store, parentId: string): Promise<RunRow[]> {
  return store.runs({ parentId, statuses: UNFINISHED_STATUSES, oldestFirst: true, limit: Number.MAX_SAFE_INTEGER });
}

/** The services of a process that has this definition in place of its namesake. What they learn stays with them. */
export function asDeployed(services: Services, definition: Definition): Services {
  const others = services.registry.definitions().filter(({ driver }) => driver.key !== definition.driver.key);
  return Object.create(services, { registry: { value: new Registry([definition, ...others]) } });
}

export function missingDefinition(run: RunRow): KeelsonError {
  return new KeelsonError("unknown_definition", {
    message: `Run ${run.id} needs the ${run.kind} "${run.name}", which is not loaded.`,
    hint: "Pass it to open() in definitions, or give its file: keelson resume ID FILE.",
    details: { runId: run.id, key: run.key },
  });
}

export function blockFor(run: OwnedRun, error: unknown): Block {
  return run.secrets.redact(JSON.parse(JSON.stringify(describeBlock(error))) as Json) as unknown as Block;
}

/** Parks an owned run whose log cannot be read, so that it is not picked up again and again. */
export function blockUnreadable(run: RunRow, error: unknown, atMs: number): Append {
  const memo = { ...readDetail(run).memo, blocked: describeBlock(error) };
  const summary = storeSummary(
    run,
    { status: "blocked", requests: [], tokens: run.tokens, costUsd: run.costUsd },
    memo,
  );
  const { id: runId, serial, epoch, length: from } = run;
  const release = { wakeAtMs: null, despiteMail: true };
  return { type: "append", runId, serial, epoch, from, entries: [], atMs, summary, release };
}

function describeBlock(error: unknown): Block {
  const reason = describeError(error);
  if (!isKeelsonError(error)) return { code: "driver_failed", reason, hint: "Fix the cause, then resume the run." };
  return { code: error.code, reason, hint: error.hint, details: error.details as Json };
}
