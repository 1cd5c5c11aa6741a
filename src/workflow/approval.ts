import { isDeepStrictEqual } from "node:util";
import type { Supervision } from "../kernel/services.ts";
import type { Json } from "../log/json/value.ts";
import { fromWire, toWire } from "../log/value-codec.ts";
import { check, toJsonSchema } from "../tools/schema.ts";
import type { Tool } from "../tools/tool.ts";
import { approvalSchema } from "./requests.ts";
import type { Runtime } from "./runtime.ts";
import { ask } from "./waits.ts";

export interface Approval {
  approved: boolean;
  /** The input as the person changed it, in wire form. */
  input?: Json;
  reason?: string;
  actor?: string;
}

/** Why a person must see this call first, if they must. Replay follows the log, so a change of policy strands no run. */
export function needsApproval(runtime: Runtime, tool: Tool, input: Json, insisted?: string): string | undefined {
  const recorded = runtime.peek();
  if (recorded) {
    const isAsked = recorded.kind === "Suspended" && recorded.payload.approval?.tool === tool.name;
    return isAsked ? recorded.payload.reason : undefined;
  }
  const { segment, memo, services } = runtime.view;
  const supervise = segment.supervise ?? (memo.settings?.supervise as Supervision | undefined) ?? services.supervise;
  const isSupervised = supervise === "all" || (supervise === "mutating" && tool.effect !== "read");
  if (insisted === undefined && !isSupervised && !tool.approval) return undefined;
  const asked = isSupervised || insisted !== undefined ? true : tool.approval;
  return isWanted(tool, input, asked) ? (insisted ?? `Approve this call of ${tool.name}?`) : undefined;
}

function isWanted(tool: Tool, input: Json, approval: Tool["approval"]): boolean {
  try {
    const checked = check(tool.inputSchema, fromWire(input));
    if (checked instanceof Promise) {
      // Requests must be made in the same order in every replay, so an async schema cannot be waited for here.
      checked.catch(() => {});
      return true;
    }
    // A call with bad input fails without running, and needs nobody.
    if (checked.violations) return false;
    return typeof approval === "function" ? Boolean(approval(checked.value)) : true;
  } catch {
    // A predicate that cannot decide leaves it to a person.
    return true;
  }
}

export async function approve(runtime: Runtime, tool: Tool, input: Json, reason: string): Promise<Approval> {
  const input_schema = approvalSchema(toJsonSchema(tool.inputSchema));
  const resumed = await ask(runtime, {
    kind: "Suspended",
    payload: { reason, input_schema, approval: { tool: tool.name, input } },
  });
  const answer = fromWire(resumed.input) as { approved: boolean; input?: unknown; reason?: string };
  const edited = answer.input === undefined ? input : toWire(answer.input);
  return {
    approved: answer.approved,
    input: isDeepStrictEqual(edited, input) ? undefined : edited,
    reason: answer.reason,
    actor: resumed.actor,
  };
}
