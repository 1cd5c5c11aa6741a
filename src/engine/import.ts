import { chain } from "../kernel/chain.ts";
import { storeSummary } from "../kernel/detail.ts";
import type { Kernel } from "../kernel/kernel.ts";
import { checkLabels, checkName } from "../kernel/new-run.ts";
import { summarize } from "../kernel/run-view.ts";
import { isHeadEvent } from "../log/agent/events.ts";
import { readAgentLog } from "../log/agent/read.ts";
import { KeelsonError } from "../log/errors.ts";
import { readFlowLog } from "../log/flow/codec.ts";
import { splitJsonRecords } from "../log/json/split.ts";
import type { NewRun } from "../store/rows.ts";
import { findRun, IMPORTED } from "./find-run.ts";
import { vocabularyOf } from "./vocabularies.ts";

type Log = Pick<NewRun, "id" | "kind" | "vocabulary" | "name" | "definition" | "labels"> & { texts: string[] };

/** Stores a log with its bytes unchanged. Importing the same log again does nothing. Returns the run's id. */
export async function importLog(kernel: Kernel, source: string): Promise<string> {
  const { texts, ...log } = readLog(source);
  checkName("the id of a run", log.id);
  checkLabels(log.labels);
  const vocabulary = await vocabularyOf(log);
  const history = texts.map((text) => vocabulary.decode(text));
  const summarizer = summarize(vocabulary, history);
  const result = summarizer.result();
  const summary = summarizer.summary(false);
  const status = summary.status === "queued" ? "waiting" : summary.status;
  const entries = chain(log.id, texts);
  const run: NewRun = {
    ...log,
    ...storeSummary({ ...log, key: IMPORTED, route: IMPORTED }, { ...summary, status, requests: [] }, {}),
    ...{ parentId: null, rootId: log.id, queue: null, queueKey: null, wakeAtMs: null, entries },
    createdAtMs: Math.floor(history[0]?.atMs ?? 0),
    updatedAtMs: Math.floor(history.at(-1)?.atMs ?? 0),
    result: result && JSON.stringify(result),
  };
  const refusal = await kernel.create(run, {});
  if (refusal === undefined || (await findRun(kernel, log.id)).head === entries.at(-1)?.hash) return log.id;
  throw new KeelsonError("run_exists", {
    message: `The store already has a run ${log.id}, with a different log.`,
    hint: "Import this log into another store.",
    details: { runId: log.id },
  });
}

function readLog(source: string): Log {
  const [first] = splitJsonRecords(source);
  const log = first && ("runPath" in JSON.parse(first.text) ? flowLog(source) : agentLog(source));
  if (log) return log;
  throw new KeelsonError("malformed_log", {
    message: first ? "The log does not begin with the start of a run." : "The log has no events.",
    hint: "A log is one whole run, as `keelson export` prints it.",
  });
}

function agentLog(source: string): Log | undefined {
  const entries = readAgentLog(source);
  const head = entries[0]?.envelope;
  if (head === undefined || !isHeadEvent(head.event)) return undefined;
  const { kind, payload } = head.event;
  const definition = kind === "RunStarted" ? payload.agent_def_hash : payload.graph_hash;
  return {
    ...{ id: head.run_id, kind: kind === "RunStarted" ? "agent" : "graph", vocabulary: "agent", name: IMPORTED },
    ...{ definition, labels: { ...payload.labels }, texts: entries.map(({ text }) => text) },
  };
}

function flowLog(source: string): Log | undefined {
  const entries = readFlowLog(source);
  const head = entries[0]?.event;
  if (head?.payload.type !== "runStarted") return undefined;
  const [root] = head.runPath;
  return {
    ...{ id: head.runId, kind: "flow", vocabulary: "flow", name: root?.kind === "flow" ? root.flowId : IMPORTED },
    ...{ definition: head.payload.irHash, labels: {}, texts: entries.map(({ text }) => text) },
  };
}
