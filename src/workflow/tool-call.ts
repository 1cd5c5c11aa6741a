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
  if (reason === undefined) return dispatch(runtime, tool, input, options);
  return approve(runtime, tool, input, reason).then(async (approval) => {
    if (!approval.approved) return { status: "denied", approval };
    const approved = approval.input === undefined ? input : approval.input;
    return { ...(await dispatch(runtime, tool, approved, options)), approval };
  });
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

function dispatch(runtime: Runtime, given: Tool, input: Json, { toolCallId }: ToolCallOptions): Promise<ToolResult> {
  // A call that a model asked for keeps its logged effect and key, whatever a deploy has done to the tool.
  const next = toolCallId === undefined ? undefined : runtime.peek();
  const logged = next?.kind === "ToolCallRequested" ? next.payload : undefined;
  const tool = logged ? { ...given, effect: logged.effect } : given;
  const place = runtime.nextPlace();
  const timeoutMs = tool.timeout === undefined ? DEFAULT_TIMEOUT_MS : toMs(tool.timeout);
  return runtime.operate<ToolResult>(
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
        (event) => {
          const { output } = (event as EventOf<"ToolCallCompleted">).payload;
          const failure = readFailure(output);
          operation.resolve(failure ? { status: "failed", failure } : { status: "completed", output });
        },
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
