import { handled } from "../kernel/deferred.ts";
import { toMs } from "../kernel/duration.ts";
import { DEFAULT_TIMEOUT_MS } from "../kernel/effect.ts";
import { hashInput } from "../kernel/new-run.ts";
import type { EventOf } from "../log/agent/events.ts";
import { KeelsonError } from "../log/errors.ts";
import { isJsonObject, type Json } from "../log/json/value.ts";
import { fromWire } from "../log/value-codec.ts";
import type { Tool } from "../tools/tool.ts";
import { type Approval, approve, needsApproval } from "./approval.ts";
import { callBehaviour } from "./call.ts";
import type { Operation } from "./operation.ts";
import type { Runtime } from "./runtime.ts";
import { type LoggedFailure, readFailure, thrownBy } from "./tool-output.ts";
import { ToolPlan } from "./tool-plan.ts";

export interface ToolCallOptions {
  /** The model's own id for the call. */
  toolCallId?: string;
  /** Asks a person, with this reason, whatever the tool declares. */
  approvalReason?: string;
}

/** Values are in wire form. `approval` is there when a person was asked; its `input` is what they changed it to. */
export type ToolResult = { approval?: Approval } & (
  | { status: "completed"; output: Json }
  | { status: "failed"; failure: LoggedFailure }
  | { status: "denied" }
);

/** One durable call of a tool, with its approval if it needs one. It rejects only when the run is cancelled. */
export function callTool(
  runtime: Runtime,
  tool: Tool,
  input: Json,
  options: ToolCallOptions = {},
): Promise<ToolResult> {
  const reason = needsApproval(runtime, tool, input, options.approvalReason);
  if (reason === undefined) return dispatch(runtime, tool, input, options.toolCallId, settleWithResult);
  return callIfApproved(runtime, tool, input, reason, options.toolCallId);
}

/** The same call for code, which gets the tool's value or what it threw. A rejection does not count as unhandled. */
export function callForValue<Output>(runtime: Runtime, tool: Tool, input: Json): Promise<Output> {
  const reason = needsApproval(runtime, tool, input);
  if (reason === undefined) return dispatch<Output>(runtime, tool, input, undefined, settleWithValue);
  return handled(callIfApproved(runtime, tool, input, reason).then((result) => unwrap(tool, result) as Output));
}

async function callIfApproved(
  runtime: Runtime,
  tool: Tool,
  input: Json,
  reason: string,
  toolCallId?: string,
): Promise<ToolResult> {
  const approval = await approve(runtime, tool, input, reason);
  if (!approval.approved) return { status: "denied", approval };
  const approved = approval.input === undefined ? input : approval.input;
  return { ...(await dispatch(runtime, tool, approved, toolCallId, settleWithResult)), approval };
}

function settleWithResult(operation: Operation<ToolResult>, output: Json): void {
  const failure = readFailure(output);
  operation.resolve(failure ? { status: "failed", failure } : { status: "completed", output });
}

function settleWithValue<Output>(operation: Operation<Output>, output: Json): void {
  const failure = readFailure(output);
  if (failure) operation.reject(thrownBy(failure));
  else operation.resolve(fromWire(output) as Output);
}

/** What code gets from a call: the tool's value, or what it threw. */
export function unwrap(tool: Pick<Tool, "name">, result: ToolResult): unknown {
  if (result.status === "completed") return fromWire(result.output);
  if (result.status === "failed") throw thrownBy(result.failure);
  const { reason, actor } = result.approval ?? {};
  throw new KeelsonError("denied", {
    message: `The call of ${tool.name} was denied${actor ? ` by ${actor}` : ""}${reason ? `: ${reason}` : "."}`,
    hint: "Catch this error in the workflow to carry on without the call.",
  });
}

function dispatch<Result>(
  runtime: Runtime,
  given: Tool,
  input: Json,
  toolCallId: string | undefined,
  settle: (operation: Operation<Result>, output: Json) => void,
): Promise<Result> {
  // A call that a model asked for keeps its logged effect and key, whatever a deploy has done to the tool.
  const next = toolCallId === undefined ? undefined : runtime.peek();
  const logged = next?.kind === "ToolCallRequested" ? next.payload : undefined;
  const tool = logged ? { ...given, effect: logged.effect } : given;
  const place = runtime.nextPlace();
  const timeoutMs = tool.timeout === undefined ? DEFAULT_TIMEOUT_MS : toMs(tool.timeout);
  return runtime.operate<Result>(
    (seq) => ({
      kind: "ToolCallRequested",
      payload: {
        seq,
        tool: tool.name,
        input,
        effect: tool.effect,
        idempotency_key: logged ? logged.idempotency_key : keyOf(runtime, tool, input, place),
        timeout_ms: timeoutMs === DEFAULT_TIMEOUT_MS ? undefined : timeoutMs,
        tool_call_id: toolCallId,
      },
    }),
    (operation) =>
      callBehaviour(
        runtime,
        operation,
        () => new ToolPlan(runtime, tool, operation.entry, place),
        (event) => settle(operation, (event as EventOf<"ToolCallCompleted">).payload.output),
      ),
  );
}

function keyOf(runtime: Runtime, { name, effect, idempotencyKey }: Tool, input: Json, place: number): string | null {
  if (effect === "read") return null;
  if (idempotencyKey === undefined) {
    return effect === "idempotent" ? hashInput([runtime.view.lineage, place, name, input]) : null;
  }
  const value = idempotencyKey
    .split(".")
    .reduce<Json | undefined>((within, key) => (isJsonObject(within) ? within[key] : undefined), input);
  return typeof value === "number" || (typeof value === "string" && value !== "") ? `${name}:${value}` : null;
}
