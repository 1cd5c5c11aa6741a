import { once } from "node:events";
import { createServer } from "node:http";
import { type AddressInfo, isIP } from "node:net";
import { getRequestListener } from "@hono/node-server";
import type { Engine } from "../engine/engine.ts";
import { describeError, KeelsonError } from "../log/errors.ts";
import { refuseUnknownKeys } from "../log/settings.ts";
import { Access, isLoopback, unbracketed } from "./access.ts";
import { createHandler, HANDLER_OPTIONS, type HandlerOptions, normalizeBasePath } from "./handler.ts";

export interface ServeOptions extends HandlerOptions {
  /** Default: 4400. With 0 the system picks a free one. */
  port?: number;
  /** The address to listen on. Default: 127.0.0.1. Any but a loopback address needs `token` or `authenticate`. */
  bind?: string;
}

export interface Server {
  /** The inspector's address, and the `url` for a client. It has no slash at the end. */
  url: string;
  /** Ends open streams, and gives other requests a moment to finish. The engine stays open. */
  close(): Promise<void>;
}

const CLOSING_MS = 5000;

/**
 * Serves the HTTP API and the inspector.
 *
 * @example
 * const server = await serve(engine, { port: 4400 });
 */
export async function serve(engine: Engine, options: ServeOptions = {}): Promise<Server> {
  refuseUnknownKeys("invalid_option", "The second argument of serve()", options, [...HANDLER_OPTIONS, "port", "bind"]);
  const { port = 4400, bind: given = "127.0.0.1", webhook, ...shared } = options;
  const bind = unbracketed(given);
  if (!isLoopback(bind)) new Access(shared).requireCredentials(bind || "every address");
  const basePath = normalizeBasePath(shared.basePath);
  const server = createServer();
  try {
    await once(server.listen(port, bind), "listening");
  } catch (cause) {
    throw new KeelsonError("cannot_listen", {
      message: `The server cannot listen on ${bind}, port ${port}: ${describeError(cause)}`,
      hint: "Choose another port or address. Port 0 takes any that is free.",
    });
  }
  const name = /^(0\.0\.0\.0|::|)$/.test(bind) ? "127.0.0.1" : bind;
  const url = `http://${isIP(name) === 6 ? `[${name}]` : name}:${(server.address() as AddressInfo).port}${basePath}`;
  let handler: ReturnType<typeof createHandler>;
  try {
    const inspectorUrl = webhook?.inspectorUrl ?? (name === bind ? url : undefined);
    const hosts = [...(shared.hosts ?? []), ...(isIP(name) || isLoopback(name) ? [] : [name])];
    handler = createHandler(engine, { ...shared, hosts, webhook: webhook && { ...webhook, inspectorUrl } });
  } catch (error) {
    server.close();
    throw error;
  }
  const answering = new Set<Promise<unknown>>();
  server.on("request", (_request, response) => {
    const answered: Promise<unknown> = new Promise((resolve) => response.on("close", resolve)).then(() =>
      answering.delete(answered),
    );
    answering.add(answered);
  });
  server.on("request", getRequestListener(handler, { overrideGlobalObjects: false }));

  async function close(): Promise<void> {
    const closed = new Promise((resolve) => server.close(resolve));
    const deadline = setTimeout(() => server.closeAllConnections(), CLOSING_MS);
    await handler.close();
    await Promise.all(answering);
    // Browsers keep spare connections open, and the server would wait for those too.
    server.closeAllConnections();
    await closed;
    clearTimeout(deadline);
  }
  return { url, close };
}
