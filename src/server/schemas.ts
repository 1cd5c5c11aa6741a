// What answers look like, for the OpenAPI document. `satisfies` keeps each in step with its wire type.
import { z } from "@hono/zod-openapi";
import { STATUSES } from "../store/rows.ts";
import type { ErrorBody, ForkResponse, InboxItem, LoadedDefinition, OpenRequest, Preview, Run, Tally } from "./wire.ts";

type ShapeOf<Wire> = Record<keyof Wire, z.ZodType>;

export const KINDS = ["workflow", "agent", "graph", "flow"] as const;
export const anyJson = z.unknown().optional();
export const anyObject = z.record(z.string(), z.unknown());
export const labels = z.record(z.string(), z.string());
const optionalText = z.string().optional();

const RequestSchema = z
  .object({
    id: z.string(),
    runId: z.string(),
    kind: z.enum(["question", "approval", "budget", "doubt"]),
    reason: z.string(),
    schema: z.union([anyObject, z.boolean()]),
    deadlineAtMs: z.number().optional(),
    details: anyObject.optional(),
    deferring: anyJson,
  } satisfies ShapeOf<OpenRequest>)
  .openapi("Request");

export const RunSchema = z
  .object({
    id: z.string(),
    kind: z.enum(KINDS),
    name: z.string(),
    definition: z.string(),
    status: z.enum(STATUSES),
    reason: optionalText,
    verdict: z.enum(["pass", "fail", "unknown"]).optional(),
    output: anyJson,
    error: anyJson,
    requests: z.array(RequestSchema),
    blocked: z.looseObject({ runId: z.string(), code: z.string(), reason: z.string(), hint: optionalText }).optional(),
    labels,
    parentId: optionalText,
    rootId: z.string(),
    queue: optionalText,
    source: anyObject.optional(),
    imported: z.literal(true).optional(),
    createdAtMs: z.number(),
    updatedAtMs: z.number(),
    wakeAtMs: z.number().optional(),
    tokens: z.number(),
    costUsd: z.number(),
    length: z.int(),
  } satisfies ShapeOf<Run>)
  .openapi("Run");

export const RunPageSchema = z.object({ runs: z.array(RunSchema), cursor: optionalText }).openapi("RunPage");

export const InboxItemSchema = z
  .object({
    runId: z.string(),
    name: z.string(),
    sinceMs: z.number(),
    request: RequestSchema,
  } satisfies ShapeOf<InboxItem>)
  .openapi("InboxItem");

export const DefinitionSchema = z
  .object({
    kind: z.enum(KINDS),
    name: z.string(),
    hash: z.string(),
    description: optionalText,
    inputSchema: anyJson,
  } satisfies ShapeOf<LoadedDefinition>)
  .openapi("Definition");

export const TallySchema = z
  .object({
    dayMs: z.number(),
    name: z.string(),
    status: z.enum(STATUSES),
    runs: z.int(),
    tokens: z.number(),
    costUsd: z.number(),
  } satisfies ShapeOf<Tally>)
  .openapi("Tally");

const repeats = z.array(
  z
    .object({ place: z.string(), write: z.string(), reason: z.string(), consent: z.string(), allowed: z.boolean() })
    .openapi("Repeat"),
);

export const PreviewSchema = z
  .object({
    runId: z.string(),
    outcome: z.enum(["compatible", "needs_consent", "stranded"]),
    summary: z.string(),
    steps: z.array(z.object({ place: z.string(), fate: z.string(), reason: optionalText })),
    resumeAt: optionalText,
    repeats,
    divergence: z.object({ position: z.int(), recorded: z.string(), requested: z.string() }).optional(),
    fork: z.object({ position: z.int(), node: optionalText }).optional(),
    details: anyJson,
  } satisfies ShapeOf<Preview>)
  .openapi("Preview");

export const ForkSchema = z
  .object({
    runId: optionalText,
    run: RunSchema.optional(),
    position: z.int(),
    node: optionalText,
    repeats,
  } satisfies ShapeOf<ForkResponse>)
  .openapi("Fork");

export const ErrorSchema = z
  .object({
    error: z.object({
      code: z.string(),
      message: z.string(),
      hint: optionalText,
      details: anyObject.optional(),
    } satisfies ShapeOf<ErrorBody["error"]>),
  })
  .openapi("Error");
