import { z } from "@hono/zod-openapi";
import type { Engine } from "../../engine/engine.ts";
import { findRun } from "../../engine/find-run.ts";
import { followRun, readPages } from "../../engine/follow.ts";
import { buildReport } from "../../flow/report/build.ts";
import { storedFlow } from "../../flow/run/stored.ts";
import { decodeAgentEnvelope } from "../../log/agent/codec.ts";
import { projectGraph } from "../../log/agent/projection.ts";
import { encodeAgentState, foldAgentLog } from "../../log/agent/state.ts";
import { KeelsonError } from "../../log/errors.ts";
import { foldCheckpoint } from "../../log/flow/checkpoint.ts";
import { decodeFlowEvent } from "../../log/flow/codec.ts";
import { stringifyExact } from "../../log/json/write.ts";
import { hasEnded, needsPerson } from "../../store/rows.ts";
import { type Api, jsonResponse } from "../api.ts";
import { badRequest } from "../errors.ts";
import { presentRun } from "../present.ts";
import { anyObject } from "../schemas.ts";
import { frame } from "../streams.ts";
import { wholeNumber } from "./runs.ts";

const from_seq = wholeNumber.optional().describe("The first position. Default: 0.");

/** A run's log, and what is folded from it. */
export function logRoutes(api: Api): void {
  const { engine, streams } = api;

  api.on(
    "GET /runs/{id}/log",
    {
      name: "getLog",
      summary: "The log as it is now, in JSON Lines",
      query: z.strictObject({ from_seq }),
      returns: "application/jsonl",
    },
    async ({ id, query }) => {
      const from = await checkPosition(engine, id, Number(query.from_seq ?? 0));
      return streams.document("application/jsonl", jsonLines(readPages(engine.kernel, id, from)));
    },
  );

  api.on(
    "GET /runs/{id}/events",
    {
      name: "followRun",
      summary: "The log as server-sent events; Last-Event-ID carries on",
      query: z.strictObject({ from_seq, until: z.enum(["person", "ended"]).optional() }),
      returns: "text/event-stream",
    },
    async ({ id, query, request }) => {
      const from = await checkPosition(engine, id, positionAfter(request) ?? Number(query.from_seq ?? 0));
      return streams.events(async function* (signal) {
        for await (const update of followRun(engine.kernel, id, { from, signal })) {
          if ("texts" in update) {
            yield update.texts.map((text, at) => frame(oneLine(text), { id: update.position + at })).join("");
            continue;
          }
          const { status, imported } = update.state;
          const isLast = imported || hasEnded(status) || (query.until !== "ended" && needsPerson(status));
          yield frame(stringifyExact(presentRun(update.state)), { event: isLast ? "end" : "state" });
          if (isLast) return;
        }
      });
    },
  );

  api.on(
    "GET /runs/{id}/replay",
    { name: "replayRun", summary: "The state folded from the log; nothing runs", returns: anyObject },
    async ({ id }) => {
      const { kind } = await findRun(engine.kernel, id);
      if (kind === "flow") return { ...foldCheckpoint(await decodeLog(engine, id, decodeFlowEvent)) };
      return jsonResponse(encodeAgentState(foldAgentLog(await decodeLog(engine, id, decodeAgentEnvelope))));
    },
  );

  api.on(
    "GET /runs/{id}/graph",
    { name: "getGraphProgress", summary: "Where a graph run stands, node by node", returns: anyObject },
    async ({ id }) => {
      const { kind } = await findRun(engine.kernel, id);
      if (kind !== "graph") throw notOfKind("graph", id, kind);
      return projectGraph(await decodeLog(engine, id, decodeAgentEnvelope));
    },
  );

  api.on(
    "GET /runs/{id}/report",
    { name: "getFlowReport", summary: "What a flow run did, step by step", returns: anyObject },
    async ({ id }) => {
      const { kind, definition, imported } = await engine.run(id).state();
      if (kind !== "flow") throw notOfKind("flow", id, kind);
      const events = await decodeLog(engine, id, decodeFlowEvent);
      return buildReport(events, imported ? undefined : await storedFlow(engine, definition));
    },
  );
}

/** An EventSource reconnects to its first URL, so the header outranks the query. */
function positionAfter(request: Request): number | undefined {
  const last = request.headers.get("last-event-id");
  if (!last) return undefined;
  if (wholeNumber.safeParse(last).success) return Number(last) + 1;
  throw badRequest("Last-Event-ID is not a position.", "Send the id of the last event that you received.");
}

/** A reader that is ahead of the log has seen another log, and waiting for it would hide that. */
async function checkPosition(engine: Engine, runId: string, position: number): Promise<number> {
  const { length } = await findRun(engine.kernel, runId);
  if (position <= length) return position;
  throw new KeelsonError("invalid_cursor", {
    message: `Run ${runId} has ${length} events, so it cannot be read from position ${position}.`,
    hint: "Read it again from 0. The store may have been restored from a backup.",
  });
}

async function* jsonLines(pages: AsyncIterable<string[]>): AsyncGenerator<string> {
  for await (const texts of pages) yield `${texts.map(oneLine).join("\n")}\n`;
}

/** An imported log keeps its layout. In JSON a line break can only be white space. */
function oneLine(text: string): string {
  return text.replace(/[\r\n]/g, " ");
}

async function decodeLog<Event>(engine: Engine, runId: string, decode: (text: string) => Event): Promise<Event[]> {
  const events: Event[] = [];
  for await (const texts of readPages(engine.kernel, runId, 0)) for (const text of texts) events.push(decode(text));
  return events;
}

function notOfKind(wanted: "graph" | "flow", runId: string, kind: string): KeelsonError {
  return new KeelsonError(`not_a_${wanted}_run`, {
    message: `Run ${runId} is of the kind "${kind}", and only a ${wanted} has this view.`,
    hint: "Read its log or its replay.",
  });
}
