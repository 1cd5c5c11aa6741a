import type { RunResult } from "../../../src/kernel/vocabulary.ts";
import type { AgentEvent, AgentEventKind, PayloadOf } from "../../../src/log/agent/events.ts";
import type { Json } from "../../../src/log/json/value.ts";
import { readFailure } from "../../../src/workflow/tool-output.ts";
import { partsOf } from "../conversation/parts.ts";
import { dollars, oneLine, whole } from "../format.ts";
import { type Look, STATUS_LOOKS } from "../parts/badge.tsx";
import type { RowView } from "./row.ts";

const FAILED: Look = { label: "Failed", tone: "bad" };

export function payloadIn<Kind extends AgentEventKind>(events: AgentEvent[], kind: Kind): PayloadOf<Kind> | undefined {
  return events.findLast((event) => event.kind === kind)?.payload as PayloadOf<Kind> | undefined;
}

export function describeToolCall(intent: PayloadOf<"ToolCallRequested">, later: AgentEvent[]): RowView {
  const done = payloadIn(later, "ToolCallCompleted");
  const failure = done && readFailure(done.output);
  const doubt = payloadIn(later, "CallInDoubt");
  const flag = done ? (failure ? FAILED : originOf(done)) : troubleOf(later);
  return {
    icon: "tool",
    tone: flag?.tone === "bad" ? "bad" : intent.effect === "write" ? "warn" : "info",
    title: intent.tool,
    effect: intent.effect,
    summary: failure?.message ?? oneLine(intent.input ?? undefined),
    flag: flag ?? retriesOf(later),
    isOpen: done === undefined,
    facts: {
      Key: intent.idempotency_key ?? undefined,
      Doubt: doubt?.reason,
      "Settled by": done?.settled_by,
      "Copied from run": done?.deduplicated_from?.run_id,
      "Key held by": payloadIn(later, "CallWaiting")?.holder,
    },
    values: {
      Input: intent.input,
      Output: failure ? undefined : done?.output,
      Error: failure?.message,
      "Failed attempts": failedAttempts(later),
    },
  };
}

export function describeModelCall(later: AgentEvent[]): RowView {
  const done = payloadIn(later, "ModelCallCompleted");
  const failed = payloadIn(later, "ModelCallFailed");
  const { usage, cost_usd } = done ?? failed ?? {};
  const parts = partsOf(done?.response);
  const text = parts.flatMap((part) => (part.type === "text" ? [part.text] : [])).join("");
  const calls = parts.flatMap((part) => (part.type === "call" ? [{ tool: part.tool, input: part.input }] : []));
  const asked = calls.map(({ tool, input }) => `${tool}(${oneLine(input)})`).join(", ");
  return {
    icon: "agent",
    tone: failed ? "bad" : "model",
    title: "Model",
    summary: oneLine(failed?.error ?? (text || asked)),
    flag: failed ? FAILED : ((done ? undefined : troubleOf(later)) ?? retriesOf(later)),
    isOpen: !done && !failed,
    facts: {
      Tokens: usage && `${whole(usage.input_tokens)} in, ${whole(usage.output_tokens)} out`,
      Cost:
        cost_usd === undefined ? undefined : `${dollars(cost_usd)}${(done ?? failed)?.estimated ? " (estimated)" : ""}`,
    },
    values: {
      Reply: text || undefined,
      "Tool calls": calls.length > 0 ? calls : undefined,
      Error: failed?.error,
      "Failed attempts": failedAttempts(later),
    },
  };
}

export function describeChild(title: string, childId: string, ended: { result?: Json } | undefined): RowView {
  const result = ended?.result as RunResult | undefined;
  return {
    icon: "child",
    tone: result?.status === "failed" ? "bad" : "info",
    title,
    summary: oneLine(result?.error ?? result?.output),
    flag: result && result.status !== "completed" ? STATUS_LOOKS[result.status] : undefined,
    isOpen: ended === undefined,
    // An item of an imported map ran inside its parent's log, and has no run to link to.
    childId: ended && !result ? undefined : childId,
    values: { Output: result?.output, Error: result?.error },
  };
}

function originOf({ settled_by, deduplicated_from }: PayloadOf<"ToolCallCompleted">): Look | undefined {
  if (settled_by !== undefined) return { label: "Settled", tone: "neutral" };
  return deduplicated_from && { label: "Copied", tone: "neutral" };
}

function troubleOf(later: AgentEvent[]): Look | undefined {
  const kind = later.at(-1)?.kind;
  if (kind === "CallInDoubt") return { label: "In doubt", tone: "bad" };
  if (kind === "CallWaiting") return { label: "Key is held", tone: "warn" };
  return kind === "AttemptFailed" ? { label: "Retrying", tone: "warn" } : undefined;
}

function retriesOf(later: AgentEvent[]): Look | undefined {
  const attempt = payloadIn(later, "AttemptStarted")?.attempt;
  return attempt === undefined ? undefined : { label: `Attempt ${attempt}`, tone: "neutral" };
}

function failedAttempts(later: AgentEvent[]): Json[] | undefined {
  const errors = later.flatMap(({ kind, payload }) => (kind === "AttemptFailed" ? [payload.error] : []));
  return errors.length > 0 ? errors : undefined;
}
