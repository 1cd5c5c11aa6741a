import type { ActionRequest, CallFate } from "../../flow/provider.ts";
import { failure } from "../../flow/run/outcome.ts";
import type { Send } from "../../kernel/attempt.ts";
import { toMs } from "../../kernel/duration.ts";
import { DEFAULT_RECONCILE_AFTER_MS } from "../../kernel/effect.ts";
import { KeelsonError } from "../../log/errors.ts";
import type { ActionOutcome } from "../../log/flow/events.ts";
import type { JsonObject } from "../../log/json/value.ts";
import { check } from "../../tools/schema.ts";
import { Attempt, type Host } from "./attempt.ts";
import type { Action } from "./definition.ts";
import { classify, explain } from "./failure.ts";
import { Ledger } from "./ledger.ts";

/** Only a call that must not be sent twice is worth a commit of its own. */
const isWrite = ({ effect, idempotent }: ActionRequest): boolean => effect === "mutating" && !idempotent;

export async function execute<Target>(
  host: Host<Target>,
  action: Action<Target>,
  request: ActionRequest,
  cancel: AbortSignal,
  send: Send = (go) => go(),
): Promise<ActionOutcome> {
  const args = await admit(action, request);
  if (typeof args === "string") return failure("bind_arguments_invalid", host.request.redact(args));
  const attempt = new Attempt(host, action, request, cancel);
  const { call } = attempt;
  const ledger = new Ledger(host.request.memory);
  let sent = false;
  const dispatch = async (): Promise<ActionOutcome> => {
    const act = "prepare" in action ? await action.prepare(args, call) : () => action.execute(args, call);
    call.signal.throwIfAborted();
    if (isWrite(request)) await ledger.enter(call.callId).catch(loseTransport);
    call.signal.throwIfAborted();
    sent = true;
    return send(async () => attempt.succeeded(await act()));
  };
  const outcome = await attempt.within(dispatch).catch((error: unknown): ActionOutcome => {
    const mutationSent = sent && request.effect === "mutating";
    const unsent = request.effect === "mutating" && !sent;
    const settled = call.signal.aborted
      ? interrupted(cancel.aborted, unsent, attempt.timeoutMs)
      : classify(error, { mutationSent, hasProbe: isWrite(request) && action.reconcile !== undefined });
    if (settled.outcome === "succeeded") return settled;
    return { ...settled, error: { ...settled.error, message: call.redact(settled.error.message) } };
  });
  // The runner is about to log the outcome itself, so a failure to note it here loses nothing.
  if (sent && isWrite(request) && !call.signal.aborted) await ledger.settle(call.callId, outcome).catch(() => {});
  return outcome;
}

export function mutates<Target>(action: Action<Target> | undefined, args: JsonObject): boolean {
  return typeof action?.mutates === "function" ? action.mutates(args) : action?.mutates === true;
}

/** The arguments as the schema reads them, or why the call is refused. */
async function admit<Target>(action: Action<Target>, request: ActionRequest): Promise<JsonObject | string> {
  const checked = await check(action.inputSchema, request.arguments);
  if (checked.violations) return `The arguments of ${request.actionName} are wrong: ${checked.violations.join("; ")}.`;
  const args = checked.value as JsonObject;
  if (request.effect === "mutating" || !mutates(action, args)) return args;
  return `This call of ${request.actionName} can change things, so it cannot be readonly. Write "effect: mutating", and add "idempotent: true" if repeating it is harmless.`;
}

function loseTransport(cause: unknown): never {
  throw new KeelsonError("transport_lost", { message: "The call could not be noted, so it was not sent", cause });
}

function interrupted(cancelled: boolean, unsent: boolean, timeoutMs: number): ActionOutcome {
  if (cancelled) return failure("action_cancelled", "The call was cancelled.", { outcome: "cancelled" });
  if (unsent) return failure("not_ready", `The action was not ready to send after ${timeoutMs} ms.`);
  return failure("action_timed_out", `No answer after ${timeoutMs} ms.`, { outcome: "timedOut" });
}

export async function reconcile<Target>(
  host: Host<Target>,
  action: Action<Target> | undefined,
  request: ActionRequest,
  cancel: AbortSignal,
): Promise<CallFate> {
  if (!isWrite(request)) return { fate: "logUnavailable", reason: "calls that are safe to repeat are not tracked" };
  const ledger = new Ledger(host.request.memory);
  if (!(await ledger.has(request.callId))) return { fate: "neverDispatched" };
  const outcome = await ledger.terminal(request.callId);
  if (outcome) return { fate: "completed", outcome };
  if (!action?.reconcile) return { fate: "startedNoTerminal" };
  const args = await admit(action, request);
  if (typeof args === "string") return { fate: "startedNoTerminal" };
  const attempt = new Attempt(host, action, request, cancel);
  const found = await attempt.within(() => action.reconcile?.(args, attempt.call));
  if (found?.fate === "completed") return { fate: "completed", outcome: attempt.succeeded(found.output) };
  if (found?.fate === "neverDispatched")
    return { fate: "notFound", afterMs: toMs(action.reconcileAfter ?? DEFAULT_RECONCILE_AFTER_MS) };
  if (found?.fate !== "failed") return { fate: "startedNoTerminal" };
  const error = new Error(host.request.redact(explain(found.error ?? "The probe found that the call failed.")));
  return { fate: "completed", outcome: classify(error, { mutationSent: true, hasProbe: false }) };
}
