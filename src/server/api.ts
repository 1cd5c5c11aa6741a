import { type OpenAPIHono, type RouteConfig, z } from "@hono/zod-openapi";
import type { Context } from "hono";
import type { Engine } from "../engine/engine.ts";
import { stringifyExact } from "../log/json/write.ts";
import { nearest } from "../log/suggest.ts";
import type { Access } from "./access.ts";
import { readBody } from "./body.ts";
import { badRequest } from "./errors.ts";
import { ErrorSchema } from "./schemas.ts";
import type { Streams } from "./streams.ts";

export interface Route<Query extends z.ZodObject, Body extends z.ZodObject> {
  /** The operation's id in the OpenAPI document. */
  name: string;
  summary: string;
  query?: Query;
  body?: Body;
  /** The schema of a JSON answer, or the media type of any other. */
  returns: z.ZodType | string;
  status?: 201;
  /** Needs no credentials. */
  isPublic?: boolean;
}

export interface Call<Query = unknown, Body = unknown> {
  /** The path's one parameter. */
  id: string;
  query: Query;
  body: Body;
  /** The name that the credentials give. */
  caller: string | undefined;
  request: Request;
}

type Answer<Query, Body> = (call: Call<z.output<Query>, z.output<Body>>) => Promise<object> | object;

const MOST_FAULTS = 10;

/** Declares each route once, for serving, checking and the OpenAPI document. */
export class Api {
  readonly engine: Engine;
  readonly streams: Streams;
  readonly #app: OpenAPIHono;
  readonly #access: Access;
  readonly #maxBodyBytes: number;

  constructor(app: OpenAPIHono, parts: { engine: Engine; streams: Streams; access: Access; maxBodyBytes: number }) {
    this.#app = app;
    this.engine = parts.engine;
    this.streams = parts.streams;
    this.#access = parts.access;
    this.#maxBodyBytes = parts.maxBodyBytes;
  }

  /** `answer` gives a Response, or a value to send as JSON. */
  on<Query extends z.ZodObject, Body extends z.ZodObject>(
    line: `${"GET" | "POST"} /${string}`,
    route: Route<Query, Body>,
    answer: Answer<Query, Body>,
  ): void {
    const method = line.startsWith("GET") ? "get" : "post";
    const path = `/v1${line.slice(method.length + 1)}`;
    this.#app.openAPIRegistry.registerPath(describeRoute(method, path, route));
    this.#app.on(method, path.replace(/\{\w+\}/, ":id"), async (context) => {
      const request = context.req.raw;
      const caller = route.isPublic ? undefined : await this.#access.identify(request);
      const query = (route.query && check(route.query, readQuery(context, route.query), "query")) as z.output<Query>;
      const given = route.body && (await readBody(request, this.#maxBodyBytes));
      const body = (route.body && check(route.body, given, "body")) as z.output<Body>;
      const result = await answer({ id: context.req.param("id") ?? "", query, body, caller, request });
      return result instanceof Response ? result : jsonResponse(stringifyExact(result), route.status);
    });
  }
}

export function jsonResponse(text: BodyInit, status = 200): Response {
  return new Response(text, { status, headers: { "content-type": "application/json" } });
}

function describeRoute(method: "get" | "post", path: string, route: Route<z.ZodObject, z.ZodObject>): RouteConfig {
  const { name, summary, query, body, returns, status = 200, isPublic } = route;
  const json = (schema: z.ZodType): Record<string, { schema: z.ZodType }> => ({ "application/json": { schema } });
  const parameter = /\{(\w+)\}/.exec(path)?.[1];
  return {
    ...{ method, path, operationId: name, summary, ...(isPublic && { security: [] }) },
    request: {
      query,
      params: parameter === undefined ? undefined : z.object({ [parameter]: z.string() }),
      body: body && { content: json(body) },
    },
    responses: {
      [status]: { description: "Done.", content: typeof returns === "string" ? { [returns]: {} } : json(returns) },
      default: { description: "Refused, or failed.", content: json(ErrorSchema) },
    },
  };
}

/** A parameter is a list if its schema says so, however often it was given. */
function readQuery(context: Context, schema: z.ZodObject): Record<string, unknown> {
  const isList = (key: string): boolean => schema.shape[key]?.def?.innerType instanceof z.ZodArray;
  const given = Object.entries(context.req.queries());
  return Object.fromEntries(
    given.map(([key, values = []]) => [key, isList(key) || values.length > 1 ? values : values[0]]),
  );
}

function check(schema: z.ZodObject, given: unknown, part: "query" | "body"): unknown {
  const { data, error } = schema.safeParse(given);
  if (!error) return data;
  const known = Object.keys(schema.shape);
  const faults = error.issues.slice(0, MOST_FAULTS).map((issue) => {
    if (issue.code !== "unrecognized_keys") return [issue.path.join("."), issue.message].filter(Boolean).join(": ");
    const key = String(issue.keys[0]).slice(0, 80);
    const meant = nearest(key, known);
    return `${JSON.stringify(key)} is unknown${meant ? ` (did you mean "${meant}"?)` : ""}`;
  });
  throw badRequest(`The ${part} does not fit: ${faults.join("; ")}.`, `It takes ${known.join(", ")}.`);
}
