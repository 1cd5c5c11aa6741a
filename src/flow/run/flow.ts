import type { LanguageModelV4 } from "@ai-sdk/provider";
import { type Definition, type Driver, isDefinition } from "../../kernel/definition.ts";
import { KeelsonError } from "../../log/errors.ts";
import { isJsonObject, type Json, type JsonObject } from "../../log/json/value.ts";
import { previewFlow } from "../align/preview.ts";
import { type CompileOptions, compileFlow } from "../compile/compile.ts";
import type { FlowIR } from "../ir.ts";
import type { LockedFlow } from "../lock.ts";
import type { Provider } from "../provider.ts";
import { plainJson } from "./answers.ts";
import { checkStepNames } from "./breakpoints.ts";
import { drive } from "./drive.ts";
import { checkParams, invalidValue } from "./scope.ts";
import { rootPath } from "./span.ts";
import { flowDocument } from "./stored.ts";
import { type FlowEntry, type FlowResult, flowVocabulary } from "./vocabulary.ts";

export interface FlowOptions {
  /** Of two with the same name, the later one counts. */
  providers: readonly Provider[];
  /** Judges `visual` assertions. Without it they are unknown. */
  vision?: LanguageModelV4;
  /** Default: "default". */
  deviceId?: string;
}

/** Its input is the flow's params. */
export type FlowDefinition = Definition<JsonObject | undefined, FlowResult>;

/**
 * Makes a compiled flow something that an engine can start, and that other definitions can start as a child.
 *
 * @example
 * const restock = flow(await compileFlow("restock.flow.yaml", { providers }), { providers });
 */
export function flow(compiled: LockedFlow, options: FlowOptions): FlowDefinition {
  if (!compiled?.root?.irHash || !Array.isArray(options?.providers)) {
    throw new KeelsonError("invalid_definition", {
      message: "flow() takes a compiled flow and { providers }.",
      hint: "For a file, use await loadFlow(path, { providers }).",
    });
  }
  const { root } = compiled;
  const driver: Driver<FlowEntry> = {
    vocabulary: flowVocabulary,
    key: `flow:${root.flowId}`,
    hash: root.irHash,
    documents: [flowDocument(compiled)],
    children: options.providers.flatMap(({ children = {} }) => Object.values(children).filter(isDefinition)),
    inputSchema: () => paramsSchema(root),
    begin({ input, supervise, segment = {} }) {
      checkStepNames(compiled, segment);
      const { irHash, lockfileDigest } = root;
      const paramsSnapshot = paramsOf(root, plainJson(input));
      return {
        runPath: rootPath(root),
        payload: { type: "runStarted", irHash, lockfileDigest, paramsSnapshot, supervisePolicy: supervise ?? null },
      };
    },
    drive: (run) => drive(run, compiled, options, (version) => flow(version, options)),
    preview: (run) => previewFlow(run, compiled, options),
  };
  return { kind: "flow", name: root.flowId, driver };
}

/**
 * Compiles a flow file and makes it a definition.
 *
 * @example
 * const health = await loadFlow("health.flow.yaml", { providers: builtinProviders({ allowHosts: ["localhost"] }) });
 * const { verdict, outputs } = await (await engine.start(health, { base: "http://localhost:3000" })).result();
 */
export async function loadFlow(
  path: string,
  options: FlowOptions & Omit<CompileOptions, "offline">,
): Promise<FlowDefinition> {
  return flow(await compileFlow(path, options), options);
}

function paramsOf(root: FlowIR, input: Json): JsonObject {
  if (input === null || isJsonObject(input)) return checkParams(root, input ?? {});
  throw invalidValue(`The input of the flow ${root.flowId} must be an object.`, "Give each param under its name.");
}

function paramsSchema({ params }: FlowIR): Json {
  return {
    type: "object",
    properties: Object.fromEntries(params.map(({ name, schema }) => [name, schema])),
    required: params.filter((param) => param.required && param.default === undefined).map(({ name }) => name),
    additionalProperties: false,
  };
}
