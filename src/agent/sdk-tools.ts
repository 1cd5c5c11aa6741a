import { isDeepStrictEqual } from "node:util";
import type { LanguageModelV4ToolResultOutput } from "@ai-sdk/provider";
import type { StandardSchemaV1 } from "@standard-schema/spec";
import { KeelsonError } from "../log/errors.ts";
import { isJsonObject, type Json } from "../log/json/value.ts";
import { refuseUnknownKeys } from "../log/settings.ts";
import { toWire } from "../log/value-codec.ts";
import { check, type Schema, toJsonSchema } from "../tools/schema.ts";
import { type Call, tool as declareTool, type Tool } from "../tools/tool.ts";
import type { Runtime } from "../workflow/runtime.ts";
import { unwrap } from "../workflow/tool-call.ts";
import { asJson, toolOutput } from "./conversation.ts";
import { callForModel, describeDenial, describeEdit } from "./model-tools.ts";
import { fromArguments, offeredSchema } from "./offers.ts";

const POLICY = ["effect", "idempotencyKey", "approval", "reconcile", "timeout", "retry", "reconcileAfter"] as const;

/** What an AI SDK tool cannot say about itself. With no `effect` it is a write. */
export type ToolPolicy = Partial<Pick<Tool, (typeof POLICY)[number]>>;

/** The same set for the AI SDK. Keelson's own tools take its form. */
export type DurableTools<Set> = {
  [Name in keyof Set]: Set[Name] extends Pick<Tool, "name" | "effect">
    ? Set[Name] extends Tool<infer Input, infer Output, infer _Parsed>
      ? { description?: string; inputSchema: StandardSchemaV1<Input>; execute(input: Input): Promise<Awaited<Output>> }
      : never
    : Set[Name];
};

type Execution = { toolCallId: string; abortSignal?: AbortSignal };
type ModelOutput = LanguageModelV4ToolResultOutput | PromiseLike<LanguageModelV4ToolResultOutput>;

/** The part of the AI SDK's tool that matters here. */
interface SdkTool extends ToolPolicy {
  description?: unknown;
  inputSchema?: unknown;
  needsApproval?: boolean | ((input: unknown, execution: Execution) => boolean | PromiseLike<boolean>);
  execute?(input: unknown, execution: Execution & { call?: Call }): unknown;
  toModelOutput?(result: { toolCallId: string; output: unknown }): ModelOutput;
}

/** The SDK would take a thrown cancel for a tool's error and go on. It does not catch what `toModelOutput` throws. */
class Cancelled {
  readonly error: unknown;

  constructor(error: unknown) {
    this.error = error;
  }
}

/** Makes the tools of an AI SDK call durable. */
export class SdkTools {
  private readonly runtime: Runtime;
  private readonly edits = new Map<string, string | undefined>();

  constructor(runtime: Runtime) {
    this.runtime = runtime;
  }

  wrap<Set extends object>(set: Set, policies: { [Name in keyof Set]?: ToolPolicy } = {}): DurableTools<Set> {
    if (!isJsonObject(set) || !Object.values(set).every(isJsonObject)) {
      throw new KeelsonError("invalid_tool", {
        message: "ctx.tools takes an object of tools by name.",
        hint: "Pass what you would give generateText as `tools`.",
      });
    }
    refuseUnknownKeys("invalid_tool", "The second argument of ctx.tools", policies, Object.keys(set));
    const wrapped = Object.entries(set as Record<string, SdkTool | Tool>).map(([name, given]) => {
      const policy = policies[name as keyof Set] ?? {};
      refuseUnknownKeys("invalid_tool", `The policy of ${name}`, policy, POLICY);
      const merged = { ...given, ...policy };
      return [
        name,
        "name" in given && "effect" in given ? this.fromOwn(merged as Tool) : this.fromSdk(name, merged as SdkTool),
      ];
    });
    return Object.fromEntries(wrapped);
  }

  private fromOwn(tool: Tool): SdkTool {
    const schema = toJsonSchema(tool.inputSchema);
    return {
      description: tool.description,
      // The SDK's wrapper for a JSON Schema. It validates nothing, since the call does that.
      inputSchema: { [Symbol.for("vercel.ai.schema")]: true, jsonSchema: offeredSchema(schema), validate: undefined },
      execute: (input, { toolCallId }) => this.call(tool, fromArguments(schema, input as Json), toolCallId),
      toModelOutput: (result) => toolOutput(result.output, this.noteOn(result)),
    };
  }

  private fromSdk(name: string, sdk: SdkTool): SdkTool {
    const { needsApproval, execute, toModelOutput, ...rest } = sdk;
    // The provider runs it, or the caller does.
    if (execute === undefined) return sdk;
    const policy = Object.fromEntries(POLICY.map((key) => [key, sdk[key]]));
    const declared = declareTool({ ...policy, name, execute: () => undefined });
    return {
      ...rest,
      execute: async (input, execution) => {
        const isGated = typeof needsApproval === "function" ? await needsApproval(input, execution) : needsApproval;
        const tool: Tool = {
          ...declared,
          inputSchema: schemaForEdits(sdk.inputSchema, input),
          execute: (approved, call) => {
            const abortSignal = AbortSignal.any([call.signal, execution.abortSignal ?? call.signal]);
            return lastOf(execute.call(sdk, approved, { ...execution, abortSignal, call }));
          },
        };
        return this.call(tool, input, execution.toolCallId, isGated ? `Approve this call of ${name}?` : undefined);
      },
      toModelOutput: (result) => {
        const { output } = result;
        const note = this.noteOn(result);
        if (note === undefined && toModelOutput) return toModelOutput.call(sdk, result);
        return note === undefined && typeof output !== "string"
          ? { type: "json", value: asJson(output) }
          : toolOutput(output, note);
      },
    };
  }

  /** What the model must be told beside a result. */
  private noteOn({ toolCallId, output }: { toolCallId: string; output: unknown }): string | undefined {
    if (output instanceof Cancelled) throw output.error;
    return this.edits.get(toolCallId);
  }

  private async call(tool: Tool, input: unknown, toolCallId: string, approvalReason?: string): Promise<unknown> {
    const wire = toWire(input);
    const calling = callForModel(this.runtime, tool, wire, { toolCallId, approvalReason });
    const result = await calling.catch((error) => new Cancelled(error));
    if (result instanceof Cancelled) return result;
    if (result.status === "denied") throw new KeelsonError("denied", { message: describeDenial(result) });
    this.edits.set(toolCallId, describeEdit(result, wire));
    return unwrap(tool, result);
  }
}

/** The SDK has parsed the model's input already, and parsing twice would transform twice. An edit still needs it. */
function schemaForEdits(given: unknown, parsed: unknown): Schema {
  const own = (typeof given === "function" && !("~standard" in given) ? given() : given) ?? {};
  const schema: Schema | undefined =
    "~standard" in own ? own : "then" in (own.jsonSchema ?? {}) ? undefined : own.jsonSchema;
  const toResult = (checked: Awaited<ReturnType<typeof check>>): StandardSchemaV1.Result<unknown> =>
    checked.violations ? { issues: checked.violations.map((message) => ({ message })) } : checked;
  const validate: StandardSchemaV1["~standard"]["validate"] = (value) => {
    if (isDeepStrictEqual(toWire(value), toWire(parsed))) return { value };
    const checked = check(schema, value);
    return checked instanceof Promise ? checked.then(toResult) : toResult(checked);
  };
  const standard = {
    version: 1 as const,
    vendor: "keelson",
    validate,
    jsonSchema: { input: () => toJsonSchema(schema) },
  };
  return { "~standard": standard };
}

/** A tool may yield preliminary results. Only the last is recorded. */
async function lastOf(result: unknown): Promise<unknown> {
  if (typeof result !== "object" || result === null || !(Symbol.asyncIterator in result)) return result;
  let last: unknown;
  for await (const item of result as AsyncIterable<unknown>) last = item;
  return last;
}
