import { z } from "@hono/zod-openapi";
import type { Engine } from "../../engine/engine.ts";
import { findRun } from "../../engine/find-run.ts";
import { listForks } from "../../engine/fork.ts";
import { describeRun } from "../../engine/state.ts";
import { STATUSES } from "../../store/rows.ts";
import type { Api } from "../api.ts";
import { badRequest } from "../errors.ts";
import { presentRun } from "../present.ts";
import { anyJson, InboxItemSchema, KINDS, labels, RunPageSchema, RunSchema, TallySchema } from "../schemas.ts";
import type { InboxItem, Run } from "../wire.ts";
import { findLoaded } from "./definitions.ts";

export const wholeNumber = z.string().regex(/^\d{1,15}$/, "expected a whole number");
/** A URL cannot name a run called "." or "..". */
export const newRunId = z.string().regex(/^(?!\.\.?$)/, "a run cannot be called . or ..");

const start = { input: anyJson, run_id: newRunId.optional(), labels: labels.optional() };

const listQuery = z.strictObject({
  status: z.array(z.enum(STATUSES)).optional(),
  name: z.string().optional().describe("The name of a definition."),
  kind: z.enum(KINDS).optional(),
  label: z
    .array(z.string().regex(/^[^=]+=/, "expected key=value"))
    .max(16)
    .refine((pairs) => new Set(pairs.map((pair) => pair.split("=")[0])).size === pairs.length, "a key is given twice")
    .optional(),
  parent: z.string().optional().describe("Only the children of this run."),
  roots: z.enum(["true", "false"]).optional().describe("Only runs without a parent."),
  limit: wholeNumber.optional().describe("1 to 1000. Default: 50."),
  cursor: z.string().optional(),
});

export async function readRun(engine: Engine, runId: string): Promise<Run> {
  return presentRun(await engine.run(runId).state());
}

/** Starting and finding runs. */
export function runRoutes(api: Api): void {
  const { engine } = api;
  const begin = async (definition: string, body: z.output<z.ZodObject<typeof start>>): Promise<Run> =>
    readRun(engine, (await engine.start(definition, body.input, { id: body.run_id, labels: body.labels })).id);

  api.on(
    "POST /runs",
    {
      name: "startRun",
      summary: "Start a loaded definition by its name or hash",
      body: z.strictObject({
        definition: z.string().optional(),
        agent: z.string().optional().describe("Another word for `definition`."),
        ...start,
      }),
      returns: RunSchema,
      status: 201,
    },
    ({ body }) => {
      const [definition, rival] = [body.definition, body.agent].filter((given) => given !== undefined);
      if (definition !== undefined && rival === undefined) return begin(definition, body);
      throw badRequest("The body must name one definition.", 'For example: {"definition": "triage", "input": "Hello"}');
    },
  );

  api.on(
    "POST /graph-runs",
    {
      name: "startGraphRun",
      summary: "Start a loaded graph by its hash",
      body: z.strictObject({ graph_hash: z.string(), ...start }),
      returns: RunSchema,
      status: 201,
    },
    ({ body }) => begin(findLoaded(engine, "graph", body.graph_hash), body),
  );

  api.on(
    "GET /runs",
    { name: "listRuns", summary: "List runs, newest first", query: listQuery, returns: RunPageSchema },
    ({ query: { label, parent, roots, limit, ...filters } }) =>
      engine.list({
        ...filters,
        labels: label && Object.fromEntries(label.map((pair) => pair.split(/=(.*)/s, 2))),
        parentId: parent ?? (roots === "true" ? null : undefined),
        limit: limit === undefined ? undefined : Number(limit),
      }),
  );

  api.on("GET /runs/{id}", { name: "getRun", summary: "A run's state", returns: RunSchema }, ({ id }) =>
    readRun(engine, id),
  );

  api.on(
    "GET /runs/{id}/forks",
    { name: "listForks", summary: "The forks of a run, oldest first", returns: RunPageSchema },
    async ({ id }) => {
      await findRun(engine.kernel, id);
      return { runs: (await listForks(engine.kernel, id)).map(describeRun) };
    },
  );

  api.on(
    "GET /inbox",
    {
      name: "getInbox",
      summary: "Every open request, oldest run first",
      returns: z.object({ items: z.array(InboxItemSchema) }),
    },
    async () => ({
      items: (await engine.inbox()).map(
        ({ run, request }): InboxItem => ({ runId: run.id, name: run.name, sinceMs: run.updatedAtMs, request }),
      ),
    }),
  );

  api.on(
    "GET /tallies",
    {
      name: "getTallies",
      summary: "Runs and spend by UTC day, definition and status",
      query: z.strictObject({ from_ms: wholeNumber.optional() }),
      returns: z.object({ tallies: z.array(TallySchema) }),
    },
    async ({ query }) => ({ tallies: await engine.tally(Number(query.from_ms ?? 0)) }),
  );
}
