import { describeError, isKeelsonError, KeelsonError } from "../log/errors.ts";
import type { Json } from "../log/json/value.ts";
import type { Append } from "../store/changes.ts";
import type { RunRow } from "../store/rows.ts";
import type { Definition } from "./definition.ts";
import { type Block, readDetail, storeSummary } from "./detail.ts";
import type { OwnedRun } from "./owned-run.ts";
import { isProvablyDead } from "./owner.ts";
import { RunView, readHistory } from "./run-view.ts";
import type { Services } from "./services.ts";

const CRASH_LIMIT = 10;

/** Notes that the last owner did not give the run back. It throws when that has become a habit. */
export function noteTakeover(run: OwnedRun, displaced: { owner: string; ownedFrom: number }): void {
  const { memo, summarizer } = run;
  if (displaced.ownedFrom < run.length && isProvablyDead(displaced.owner)) {
    memo.death = { from: displaced.ownedFrom, to: run.length, atMs: run.services.clock.now() };
  }
  const { progress } = summarizer;
  const count = memo.crashes?.progress === progress ? memo.crashes.count + 1 : 1;
  memo.crashes = count < CRASH_LIMIT ? { progress, count } : undefined;
  run.saveMemo();
  if (count < CRASH_LIMIT) return;
  throw new KeelsonError("crash_loop", {
    message: `Its process died ${CRASH_LIMIT} times in a row at the same point.`,
    hint: "Find what ends the process, such as a lack of memory or a call to process.exit, then resume the run.",
  });
}

/** A child's definition may be known only to its parent's code. Replaying the parent, with no effect, brings it out. */
export async function findDefinition(services: Services, run: RunRow): Promise<Definition | undefined> {
  const { registry, store } = services;
  const known = registry.find(run);
  if (known || run.parentId === null) return known;
  const parent = await store.run(run.parentId);
  const definition = parent && (await findDefinition(services, parent));
  if (parent === undefined || definition === undefined) return undefined;
  const history = await readHistory(store, parent, definition.driver.vocabulary);
  if (registry.find(run) === undefined) await definition.driver.preview(new RunView(services, parent, history, {}));
  return registry.find(run);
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
