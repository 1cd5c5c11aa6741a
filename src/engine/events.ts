import type { FlowEntry } from "../flow/run/vocabulary.ts";
import { readLog } from "../kernel/chain.ts";
import type { Kernel } from "../kernel/kernel.ts";
import type { AgentEvent } from "../log/agent/events.ts";
import { KeelsonError } from "../log/errors.ts";
import { hasEnded } from "../store/rows.ts";
import { findRun, IMPORTED } from "./find-run.ts";
import { vocabularyOf } from "./vocabularies.ts";

export interface EventOptions {
  /** The first position. Default: 0. */
  from?: number;
  /** Goes on with new events until the run ends. */
  follow?: boolean;
  /** Ends the following, without an error. */
  signal?: AbortSignal;
}

export interface RunEvent {
  /** Counts from 0. */
  position: number;
  atMs: number;
  /** The envelope, exactly as the log has it. */
  text: string;
  /** `{ kind, payload }` in an agent log, `{ runPath, payload }` in a flow log. Values are in wire form. */
  event: AgentEvent | FlowEntry;
}

/** Reads from the store and only when asked, so nothing is seen before it is on disk and a slow reader costs nothing. */
export async function* readEvents(kernel: Kernel, runId: string, options: EventOptions): AsyncGenerator<RunEvent> {
  const { from = 0, follow, signal } = options;
  if (!Number.isSafeInteger(from) || from < 0) {
    throw new KeelsonError("invalid_option", {
      message: `${from} is not a position.`,
      hint: "Positions count from 0.",
    });
  }
  const changes = follow ? kernel.feed.subscribe(runId, "log", signal) : undefined;
  try {
    for (let position = from; !signal?.aborted; ) {
      const run = await findRun(kernel, runId);
      const vocabulary = await vocabularyOf(run);
      for await (const page of readLog(kernel.store, run, position)) {
        for (const text of page) {
          const { atMs, event } = vocabulary.decode(text);
          yield { position: position++, atMs, text, event: event as RunEvent["event"] };
        }
      }
      if (changes === undefined || hasEnded(run.status) || run.route === IMPORTED) return;
      await changes.next();
    }
  } finally {
    changes?.close();
  }
}
