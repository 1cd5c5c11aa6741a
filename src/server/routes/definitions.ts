import { z } from "@hono/zod-openapi";
import type { Engine } from "../../engine/engine.ts";
import { validateGraph } from "../../graph/validate.ts";
import type { Definition } from "../../kernel/definition.ts";
import { KeelsonError } from "../../log/errors.ts";
import { type Api, type Call, jsonResponse } from "../api.ts";
import { anyObject, DefinitionSchema } from "../schemas.ts";
import type { LoadedDefinition } from "../wire.ts";

/** What can be run. Definitions are read here and never written: one can name commands and files. */
export function definitionRoutes(api: Api): void {
  const { engine } = api;

  const readDocument = async ({ id: hash }: Call): Promise<Response> => {
    const loaded = engine.definitions().flatMap(({ driver }) => driver.documents ?? []);
    const text = loaded.find((document) => document.hash === hash)?.text;
    const stored = text ?? (/^sha256:[0-9a-f]{64}$/.test(hash) ? await engine.blob(hash) : undefined);
    if (stored !== undefined) return jsonResponse(stored as BodyInit);
    throw new KeelsonError("unknown_document", {
      message: `No agent, graph or flow is loaded or stored under ${JSON.stringify(hash.slice(0, 80))}.`,
      hint: "The hash is a run's `definition`. Workflows and imported runs have no document.",
    });
  };

  api.on(
    "GET /definitions",
    {
      name: "listDefinitions",
      summary: "Everything that this server can start",
      returns: z.object({ definitions: z.array(DefinitionSchema) }),
    },
    () => ({ definitions: engine.definitions().map(presentDefinition) }),
  );

  api.on(
    "GET /documents/{hash}",
    { name: "getDocument", summary: "An agent, a graph or a flow's IR, as it is stored", returns: anyObject },
    readDocument,
  );

  for (const [kind, title] of [
    ["agent", "Agent"],
    ["graph", "Graph"],
  ] as const) {
    const key = `${kind}s`;
    api.on(
      `GET /${key}`,
      { name: `list${title}s`, summary: `The loaded ${key}`, returns: z.object({ [key]: z.array(DefinitionSchema) }) },
      () => ({
        [key]: engine
          .definitions()
          .filter((one) => one.kind === kind)
          .map(presentDefinition),
      }),
    );
    api.on(
      `GET /${key}/{hash}`,
      { name: `get${title}`, summary: `The document of a loaded ${kind}`, returns: anyObject },
      (call) => readDocument({ ...call, id: findLoaded(engine, kind, call.id) }),
    );
  }

  api.on(
    "POST /graphs/validate",
    {
      name: "validateGraph",
      summary: "Check a graph document; nothing is stored",
      body: z.looseObject({}),
      returns: z.looseObject({ valid: z.boolean() }),
    },
    ({ body }) => {
      const validation = validateGraph(body);
      if (!validation.valid) return validation;
      const { document: _document, ...findings } = validation;
      return findings;
    },
  );
}

/** Gives the hash back if it is that of a loaded definition of this kind. */
export function findLoaded(engine: Engine, kind: "agent" | "graph", hash: string): string {
  if (engine.definitions().some((one) => one.kind === kind && one.driver.hash === hash)) return hash;
  throw new KeelsonError(`unknown_${kind}`, {
    message: `No ${kind} is loaded under the hash ${JSON.stringify(hash.slice(0, 80))}.`,
    hint: `/v1/${kind}s lists those that are.`,
  });
}

function presentDefinition({ kind, name, description, driver }: Definition): LoadedDefinition {
  return { kind, name, hash: driver.hash, description, inputSchema: driver.inputSchema?.() };
}
