import { useEffect, useRef, useState } from "react";
import { decodeAgentEnvelope, decodeOwnAgentEnvelope } from "../../../src/log/agent/codec.ts";
import type { AgentEnvelope } from "../../../src/log/agent/events.ts";
import type { FlowEvent } from "../../../src/log/flow/events.ts";
import { parseExact } from "../../../src/log/json/exact.ts";
import type { Run } from "../../../src/server/client.ts";
import { hasEnded } from "../../../src/store/rows.ts";
import { api } from "./client.ts";
import { useHidden } from "./use-hidden.ts";
import { LIVE_MS, type Query, refresh } from "./use-query.ts";

/** An event's index is its position, and `lines` has its stored text. */
export type Log = { lines: string[] } & (
  | { vocabulary: "agent"; events: AgentEnvelope[] }
  | { vocabulary: "flow"; events: FlowEvent[] }
);

const BATCH_MS = 100;

/** A run's log, which grows as the run goes on. `early` is its lines as they were asked for beside the run itself. */
export function useLog({ id, kind, status, length, imported }: Run, early: Promise<string[] | undefined>): Query<Log> {
  const [query, setQuery] = useState<Query<Log>>({});
  const known = useRef<Log>({ vocabulary: kind === "flow" ? "flow" : "agent", lines: [], events: [] });
  const isHidden = useHidden();
  // A flow that has ended can be carried on, so an end is only ever an end at some length.
  const finalLength = hasEnded(status) || imported ? length : undefined;

  useEffect(() => {
    if (isHidden) return;
    const stop = new AbortController();
    const add = (lines: string[]): void => {
      if (stop.signal.aborted) return;
      if (lines.length > 0) known.current = extend(known.current, lines, imported === true);
      setQuery({ data: known.current });
    };
    const read = async (): Promise<void> => {
      add(known.current.lines.length === 0 ? ((await early) ?? (await api().log(id))) : []);
      const from = known.current.lines.length;
      if (from < (finalLength ?? Infinity)) await follow(id, from, stop.signal, add);
    };
    const keepReading = (): void => {
      if (stop.signal.aborted) return;
      read().catch((error) => {
        if (!stop.signal.aborted) setQuery(({ data }) => ({ data, error }));
        setTimeout(keepReading, LIVE_MS);
      });
    };
    keepReading();
    return () => stop.abort();
  }, [id, early, imported, finalLength, isHidden]);
  return query;
}

/** Hands on new lines in batches, so that a fast run does not render once for each. */
async function follow(id: string, from: number, signal: AbortSignal, add: (lines: string[]) => void): Promise<void> {
  const batch: string[] = [];
  const flush = (): void => add(batch.splice(0));
  for await (const item of api().events(id, { from, until: "ended", signal })) {
    if (item.type !== "event") refresh();
    else if (batch.push(item.text) === 1) setTimeout(flush, BATCH_MS);
  }
}

function extend(log: Log, added: string[], isImported: boolean): Log {
  const lines = log.lines.concat(added);
  // Only a log that was written elsewhere can hold numbers that JSON.parse would round.
  if (log.vocabulary === "flow") {
    const events = added.map((line) => (isImported ? parseExact(line) : JSON.parse(line)) as FlowEvent);
    return { ...log, lines, events: log.events.concat(events) };
  }
  const events = added.map(isImported ? decodeAgentEnvelope : decodeOwnAgentEnvelope);
  return { ...log, lines, events: log.events.concat(events) };
}
