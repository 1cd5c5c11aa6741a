import { OpenAPIHono } from "@hono/zod-openapi";
import type { Context } from "hono";
import { cors } from "hono/cors";
import { getPath } from "hono/utils/url";
import type { Engine } from "../engine/engine.ts";
import { Notifier } from "../engine/notices.ts";
import { packageVersion } from "../kernel/version.ts";
import { KeelsonError } from "../log/errors.ts";
import { stringifyExact } from "../log/json/write.ts";
import { refuseUnknownKeys } from "../log/settings.ts";
import { Access, type AccessOptions } from "./access.ts";
import { Api, jsonResponse } from "./api.ts";
import { describeFailure, invalidOption } from "./errors.ts";
import { inspectorRoutes } from "./inspector.ts";
import { chatRoutes } from "./routes/chat.ts";
import { definitionRoutes } from "./routes/definitions.ts";
import { evidenceRoutes } from "./routes/evidence.ts";
import { logRoutes } from "./routes/log.ts";
import { runRoutes } from "./routes/runs.ts";
import { statusRoutes } from "./routes/status.ts";
import { steeringRoutes } from "./routes/steer.ts";
import { Streams } from "./streams.ts";
import { type WebhookOptions, webhookRecipient } from "./webhook.ts";

export interface HandlerOptions extends AccessOptions {
  /** Where browsers see the handler, such as `/keelson`. Requests may reach it with or without that prefix. */
  basePath?: string;
  /** Default: 4 MiB. */
  maxBodyBytes?: number;
  /** Called when a run needs a person. */
  webhook?: WebhookOptions;
}

export interface Handler {
  (request: Request): Promise<Response>;
  /** Ends open streams and stops the webhook. The engine stays open. */
  close(): Promise<void>;
}

export const HANDLER_OPTIONS = ["token", "authenticate", "hosts", "origins", "basePath", "maxBodyBytes", "webhook"];

/** For every response that does not set its own. Whatever a browser is led to open here, it cannot run. */
const DEFAULT_HEADERS = Object.entries({
  "content-security-policy": "default-src 'none'; frame-ancestors 'none'; sandbox",
  "x-content-type-options": "nosniff",
  "cross-origin-resource-policy": "same-origin",
  "referrer-policy": "same-origin",
  "cache-control": "no-store",
});

/**
 * The HTTP API and the inspector as a function from Request to Response.
 *
 * @example
 * const keelson = createHandler(engine, { basePath: "/keelson", token });
 * app.all("/keelson/*", (context) => keelson(context.req.raw));
 */
export function createHandler(engine: Engine, options: HandlerOptions = {}): Handler {
  refuseUnknownKeys("invalid_option", "The second argument of createHandler()", options, HANDLER_OPTIONS);
  const { kernel } = engine;
  const report = (error: unknown): void => kernel.report(error);
  const basePath = normalizeBasePath(options.basePath);
  const access = new Access(options);
  const streams = new Streams(report);
  const responses = new Map<number, number>();
  const app = new OpenAPIHono({ getPath: (request) => pathBelow(basePath, getPath(request)) });

  app.use(async (context, next) => {
    await next();
    const { headers, status } = context.res;
    for (const [name, value] of DEFAULT_HEADERS) if (!headers.has(name)) headers.set(name, value);
    responses.set(status, (responses.get(status) ?? 0) + 1);
  });
  app.use((context, next) => {
    access.checkSource(context.req.raw);
    return next();
  });
  if (access.origins.length > 0) app.use("/v1/*", cors({ origin: access.origins, credentials: true, maxAge: 600 }));

  const api = new Api(app, { engine, streams, access, maxBodyBytes: checkLimit(options.maxBodyBytes) });
  for (const declare of [runRoutes, steeringRoutes, logRoutes, chatRoutes, definitionRoutes, evidenceRoutes])
    declare(api);
  statusRoutes(api, responses);
  describeItself(api, app, basePath);
  inspectorRoutes(app, basePath);

  const refuse = (error: unknown, context: Context): Response => {
    const { status, ...body } = describeFailure(error, report);
    const response = jsonResponse(stringifyExact(body), status);
    if (status === 401) response.headers.set("www-authenticate", "Bearer");
    if (status === 405) response.headers.set("allow", methodsOf(app, context.req.path).join(", "));
    return response;
  };
  app.onError(refuse);
  app.notFound((context) => refuse(noRoute(app, context), context));

  const notifier = options.webhook && new Notifier(kernel, webhookRecipient(options.webhook, kernel.clock));
  return Object.assign(async (request: Request) => app.fetch(request), {
    async close(): Promise<void> {
      streams.close();
      await notifier?.stop();
    },
  });
}

/** With a slash in front and none behind, so the root is "". */
export function normalizeBasePath(given = ""): string {
  const path = `/${given}`.replace(/\/+/g, "/").replace(/\/$/, "");
  if (/^(\/[\w~@-][\w.~@-]*)*$/.test(path) && !/^\/(v1|assets)$/.test(path)) return path;
  throw invalidOption(
    `${JSON.stringify(given)} cannot be the base path.`,
    "Use letters, digits and - _ . ~ @ between slashes, such as /admin/keelson. /v1 and /assets are taken.",
  );
}

function pathBelow(basePath: string, path: string): string {
  return `${path}/`.startsWith(`${basePath}/`) ? path.slice(basePath.length) || "/" : path;
}

function checkLimit(bytes = 4 * 1024 * 1024): number {
  if (Number.isSafeInteger(bytes) && bytes >= 1) return bytes;
  throw invalidOption(`maxBodyBytes cannot be ${JSON.stringify(bytes)}.`, "Give a whole number of 1 or more.");
}

function describeItself(api: Api, app: OpenAPIHono, basePath: string): void {
  app.openAPIRegistry.registerComponent("securitySchemes", "bearer", { type: "http", scheme: "bearer" });
  let document: object | undefined;
  const route = { name: "getOpenApi", summary: "This description", returns: "application/json", isPublic: true };
  api.on("GET /openapi.json", route, () => {
    document ??= app.getOpenAPI31Document({
      openapi: "3.1.0",
      info: { title: "Keelson", version: packageVersion() },
      servers: [{ url: basePath || "/" }],
      security: [{ bearer: [] }],
    });
    return document;
  });
}

function methodsOf(app: OpenAPIHono, path: string): string[] {
  const isRoute = (method: string): boolean =>
    app.router.match(method, path)[0].some(([[, route]]) => !route.path.endsWith("*"));
  return ["GET", "POST"].filter(isRoute);
}

function noRoute(app: OpenAPIHono, { req: { method, path } }: Context): KeelsonError {
  const allowed = methodsOf(app, path);
  if (allowed.length === 0 || allowed.includes(method)) {
    return new KeelsonError("not_found", {
      message: `There is nothing at ${JSON.stringify(path.slice(0, 200))}.`,
      hint: "/v1/openapi.json lists the routes.",
    });
  }
  return new KeelsonError("method_not_allowed", {
    message: `${JSON.stringify(path.slice(0, 200))} takes ${allowed.join(" or ")}, not ${method}.`,
    hint: /^\/v1\/(agents|graphs|definitions)$/.test(path)
      ? "A definition can name commands and files, so none is taken from a request. Load it when the server starts."
      : "/v1/openapi.json lists the routes.",
  });
}
