import type { AgentEvent } from "../log/agent/events.ts";
import type { FlowEvent } from "../log/flow/events.ts";
import { instanceOf } from "../log/flow/run-path.ts";
import { isJsonObject, type Json } from "../log/json/value.ts";
import { showWire } from "../log/value-codec-show.ts";
import { readFailure } from "../workflow/tool-output.ts";
import type { Tone } from "./output.ts";
import { roundUp } from "./text.ts";

export interface EventSummary {
  kind: string;
  detail: string;
  tone?: Tone;
}

const TONES: [RegExp, Tone][] = [
  [/^RunCompleted$/, "green"],
  [/Failed$/, "red"],
  [/^(Suspended|BudgetExceeded|CallInDoubt|CallWaiting|CancelRequested|humanRequested)$/, "yellow"],
  [/Observed$|^(ValueRecorded|observationRecorded)$/, "dim"],
];
const VERDICT_TONES = { pass: "green", fail: "red", unknown: "yellow" } as const;

/** Puts the events of one log into words. It remembers open calls, so that a result can name its tool. */
export class AgentNarrator {
  readonly #tools = new Map<number, string>();

  describe(event: AgentEvent): EventSummary {
    const failed = event.kind === "ToolCallCompleted" && readFailure(event.payload.output) !== undefined;
    return { kind: event.kind, detail: this.#detail(event), tone: failed ? "red" : toneOf(event.kind) };
  }

  #detail({ kind, payload }: AgentEvent): string {
    switch (kind) {
      case "RunStarted":
      case "GraphRunStarted":
        return showWire(payload.input);
      case "ModelCallRequested":
        return "";
      case "ModelCallCompleted": {
        const cost = payload.cost_usd === undefined ? "" : `, $${payload.cost_usd.toFixed(4)}`;
        return `${payload.estimated ? "at most " : ""}${payload.usage.input_tokens} tokens in, ${payload.usage.output_tokens} out${cost}${said(payload.response)}`;
      }
      case "ToolCallRequested":
        this.#tools.set(payload.seq, payload.tool);
        return `${payload.tool} (${payload.effect}) ${showWire(payload.input)}`;
      case "ToolCallCompleted": {
        const call = this.#call(payload.seq);
        this.#tools.delete(payload.seq);
        const copied = payload.deduplicated_from && ` (copied from run ${payload.deduplicated_from.run_id})`;
        const origin = payload.settled_by ? ` (settled by ${payload.settled_by})` : (copied ?? "");
        const failure = readFailure(payload.output)?.message;
        return `${call}${origin} ${failure === undefined ? `-> ${showWire(payload.output)}` : `failed: ${failure}`}`;
      }
      case "ChildStarted":
        return `${payload.definition} as run ${payload.child_run}`;
      case "ChildEnded":
        return `child #${payload.seq} ${endOf(payload.result)}`;
      case "CallInDoubt":
        return `${this.#call(payload.seq)}: ${payload.reason}`;
      case "Suspended":
        return payload.reason;
      case "BudgetExceeded":
        return `${payload.budget.kind}: ${payload.scope ? "the next call could bring it to" : "used"} ${roundUp(payload.observed)}, limit ${roundUp(payload.budget.limit)}`;
      case "RunCompleted":
        return showWire(payload.output);
      case "RunFailed":
        return payload.error;
      default:
        return fields(payload);
    }
  }

  #call(seq: number): string {
    return `${this.#tools.get(seq) ?? "call"} #${seq}`;
  }
}

export function describeFlowEvent({ runPath, payload }: Pick<FlowEvent, "runPath" | "payload">): EventSummary {
  const verdict = "verdict" in payload ? payload.verdict : undefined;
  const detail = `${instanceOf(runPath)} ${flowDetail(payload)}`;
  return { kind: payload.type, detail, tone: verdict ? VERDICT_TONES[verdict.status] : toneOf(payload.type) };
}

function flowDetail(payload: FlowEvent["payload"]): string {
  switch (payload.type) {
    case "runStarted":
      return showWire(payload.paramsSnapshot);
    case "actionIntent":
      return `${payload.actionName ?? "action"} ${showWire(payload.argsSnapshot)}`;
    case "actionSettled":
      return fields(payload.outcome);
    case "assertionEvaluated":
      return fields(payload.outcome);
    case "verdictRecorded":
      return `${payload.verdict.status}: ${payload.verdict.summary}`;
    case "runFinished":
      return payload.verdict?.status ?? payload.cause ?? "no verdict";
    case "humanRequested":
      return payload.prompt;
    case "stepExited":
      return fields({ state: payload.state, output: payload.output });
    case "stepEntered":
    case "observationRecorded":
    case "callFramePushed":
    case "runResumed":
      return "";
    default:
      return fields({ ...payload, type: undefined, providerStateSummary: undefined });
  }
}

function endOf(result: Json): string {
  if (!isJsonObject(result)) return showWire(result);
  const { status, output, ...rest } = result;
  return [status, output !== undefined && `-> ${showWire(output)}`, fields(rest)].filter(Boolean).join(" ");
}

function toneOf(kind: string): Tone | undefined {
  return TONES.find(([pattern]) => pattern.test(kind))?.[1];
}

function fields(payload: object): string {
  return Object.entries(payload)
    .filter(([, value]) => value !== undefined)
    .map(([key, value]) => `${key}=${showWire(value)}`)
    .join(" ");
}

/** The text of a model's answer. Both response forms in use keep it in `content`, as parts of type "text". */
function said(response: Json): string {
  const parts = isJsonObject(response) && Array.isArray(response.content) ? response.content : [];
  const text = parts.map((part) => (isJsonObject(part) && part.type === "text" ? part.text : "")).join("");
  return text && `: ${JSON.stringify(text)}`;
}
