import type { Abort } from "../kernel/attempt.ts";
import { toMs } from "../kernel/duration.ts";
import { DEFAULT_RECONCILE_AFTER_MS, DEFAULT_TIMEOUT_MS } from "../kernel/effect.ts";
import { type SpanPlan, toolSpan } from "../kernel/tracing.ts";
import type { AgentEvent, EventOf } from "../log/agent/events.ts";
import { isKeelsonError, KeelsonError } from "../log/errors.ts";
import { fromWire, toWire } from "../log/value-codec.ts";
import { type Checked, check } from "../tools/schema.ts";
import type { Call, Tool } from "../tools/tool.ts";
import { type CallPlan, encodeThrown, type Failure, type LiveCall } from "./call.ts";
import { CallHandle } from "./call-handle.ts";
import { KeyClaim } from "./claims.ts";
import type { AgentEntry } from "./recording.ts";
import type { Runtime } from "./runtime.ts";
import { failureOutput } from "./tool-output.ts";

/** How a logged call of a tool is carried out. */
export class ToolPlan implements CallPlan<unknown> {
  readonly effect: Tool["effect"];
  readonly label: string;
  readonly timeoutMs: number;
  readonly retry: Tool["retry"];
  readonly reconcile: CallPlan<unknown>["reconcile"];
  private readonly runtime: Runtime;
  private readonly tool: Tool;
  private readonly entry: AgentEntry;
  private readonly intent: EventOf<"ToolCallRequested">["payload"];
  private readonly place: number;
  private readonly claim: KeyClaim | undefined;
  private input: unknown;

  constructor(runtime: Runtime, tool: Tool, entry: AgentEntry, place: number) {
    this.runtime = runtime;
    this.tool = tool;
    this.entry = entry;
    this.place = place;
    this.intent = (entry.event as EventOf<"ToolCallRequested">).payload;
    this.effect = tool.effect;
    this.label = `The call of ${tool.name}`;
    this.timeoutMs = this.intent.timeout_ms ?? DEFAULT_TIMEOUT_MS;
    this.retry = tool.retry;
    const isClaimed = tool.idempotencyKey !== undefined && this.intent.idempotency_key !== null;
    this.claim = isClaimed ? new KeyClaim(runtime, this.intent) : undefined;
    const afterMs = tool.reconcileAfter === undefined ? DEFAULT_RECONCILE_AFTER_MS : toMs(tool.reconcileAfter);
    this.reconcile = tool.reconcile && { afterMs, probe: (abort, attempt) => this.probe(abort, attempt) };
  }

  /** Looks up a key that an earlier owner may have taken. */
  prepare(): Promise<unknown> | undefined {
    return this.runtime.isNew(this.entry) ? undefined : this.claim?.check();
  }

  admit(call: LiveCall<unknown>): Promise<AgentEvent | undefined> | AgentEvent | undefined {
    const checked = this.checkInput();
    return checked instanceof Promise ? checked.then((late) => this.accept(call, late)) : this.accept(call, checked);
  }

  execute(abort: Abort, attempt: number): unknown {
    return this.runtime.callOut(() => this.tool.execute(this.input, this.callFor(abort, attempt)));
  }

  span(attempt: number): SpanPlan<unknown> {
    const { tool, effect, tool_call_id } = this.intent;
    return toolSpan(tool, {
      "gen_ai.tool.call.id": tool_call_id,
      "keelson.effect": effect,
      "keelson.attempt": attempt,
    });
  }

  retryAfterMs(error: unknown): number | false {
    return isKeelsonError(error, "context_in_step") ? false : 0;
  }

  async wasNeverSent(): Promise<boolean> {
    return this.claim !== undefined && !(await this.claim.check());
  }

  completed(value: unknown, settled_by?: string): AgentEvent {
    try {
      const output = this.runtime.run.secrets.redact(toWire(value));
      return { kind: "ToolCallCompleted", payload: { seq: this.intent.seq, output, settled_by } };
    } catch (error) {
      return this.failed({ error, kind: "output_serialization", notApplied: false }, 1);
    }
  }

  failed({ error, kind, notApplied, settledBy }: Failure, attempts: number): AgentEvent {
    const output = failureOutput(kind, encodeThrown(this.runtime, error), attempts, notApplied);
    return { kind: "ToolCallCompleted", payload: { seq: this.intent.seq, output, settled_by: settledBy } };
  }

  logging(event: AgentEvent): void {
    this.claim?.settleWith(event);
  }

  private checkInput(): Checked<unknown> | Promise<Checked<unknown>> {
    const thrown = (error: unknown): Checked<unknown> => ({ violations: [String(error)] });
    try {
      const checked = check(this.tool.inputSchema, fromWire(this.intent.input));
      return checked instanceof Promise ? checked.catch(thrown) : checked;
    } catch (error) {
      return thrown(error);
    }
  }

  private accept(
    call: LiveCall<unknown>,
    checked: Checked<unknown>,
  ): Promise<AgentEvent | undefined> | AgentEvent | undefined {
    const { name, idempotencyKey, effect } = this.tool;
    const lacksKey = idempotencyKey !== undefined && effect !== "read" && this.claim === undefined;
    if (checked.violations || lacksKey) {
      const violations = checked.violations ?? [`${idempotencyKey} must be a number or non-empty text`];
      const error = new KeelsonError("invalid_input", {
        message: `The input of ${name} does not fit: ${violations.join("; ")}.`,
        hint: "Correct the input. The tool did not run.",
        details: { violations },
      });
      return call.fail({ error, kind: "invalid_input", notApplied: true });
    }
    this.input = checked.value;
    return this.claim?.take(call, this.entry.atMs);
  }

  private async probe(abort: Abort, attempt: number): Promise<Awaited<ReturnType<NonNullable<Tool["reconcile"]>>>> {
    const checked = await this.checkInput();
    if (checked.violations)
      return { fate: "unknown", reason: "its input no longer fits the tool, so it was not probed" };
    const fate = await this.runtime.callOut(() => this.tool.reconcile?.(checked.value, this.callFor(abort, attempt)));
    return fate ?? { fate: "unknown", reason: "its probe returned nothing" };
  }

  private callFor(abort: Abort, attempt: number): Call {
    return new CallHandle(this.runtime.run, this.place, this.intent.idempotency_key, attempt, abort);
  }
}
