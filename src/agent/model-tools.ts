import { hashInput } from "../kernel/new-run.ts";
import type { Json } from "../log/json/value.ts";
import { fromWire } from "../log/value-codec.ts";
import type { Tool } from "../tools/tool.ts";
import type { Runtime } from "../workflow/runtime.ts";
import { callTool, type ToolCallOptions, type ToolResult } from "../workflow/tool-call.ts";
import { asText } from "./conversation.ts";

/** By execution: the writes that a model asked for, that failed, and that may have happened all the same. */
const failedWrites = new WeakMap<Runtime, Set<string>>();

/** A call that a model asked for. Left to itself, a model would answer a failed write by sending it again. */
export async function callForModel(
  runtime: Runtime,
  tool: Tool,
  input: Json,
  options: ToolCallOptions,
): Promise<ToolResult> {
  const failed = failedWrites.get(runtime) ?? new Set();
  failedWrites.set(runtime, failed);
  const isRepeat = failed.size > 0 && failed.has(hashInput([tool.name, input]));
  const approvalReason = isRepeat
    ? `The model repeats a call of ${tool.name} that failed and may have taken effect. Send it again?`
    : options.approvalReason;
  const result = await callTool(runtime, tool, input, { ...options, approvalReason });
  if (tool.effect === "write" && result.status === "failed" && !result.failure.not_applied) {
    for (const asked of [input, result.approval?.input ?? input]) failed.add(hashInput([tool.name, asked]));
  }
  return result;
}

/** Tells the model that what ran is not what it asked for. */
export function describeEdit({ approval }: ToolResult, proposed: Json): string | undefined {
  if (!approval?.approved || approval.input === undefined) return undefined;
  return `A person changed the arguments from ${asText(fromWire(proposed))} to ${asText(fromWire(approval.input))}.`;
}

export function describeDenial({ approval }: ToolResult): string {
  return `A person denied this call, and it did not run.${approval?.reason ? ` Their reason: ${approval.reason}` : ""}`;
}
