import type { EventOf, PayloadOf } from "../log/agent/events.ts";
import { formatTime, timeToMs } from "../log/agent/time.ts";
import { KeelsonError } from "../log/errors.ts";
import type { Json } from "../log/json/value.ts";
import type { Operation } from "./operation.ts";
import { requestId } from "./requests.ts";
import type { Runtime } from "./runtime.ts";

export function sleepUntil(runtime: Runtime, untilMs: number): Promise<void> {
  return runtime.operate<void>(
    () => ({ kind: "TimerStarted", payload: { until: formatTime(untilMs) } }),
    (operation) => ({
      kind: "wait",
      activate: () => fireAt(runtime, operation, (operation.entry.event as EventOf<"TimerStarted">).payload.until),
      settle: () => operation.resolve(),
    }),
  );
}

export function awaitSignal(runtime: Runtime, name: string, untilMs: number | undefined): Promise<Json> {
  return runtime.operate<Json>(
    () => ({
      kind: "SignalAwaited",
      payload: { name, until: untilMs === undefined ? undefined : formatTime(untilMs) },
    }),
    (operation) => {
      operation.onClose(runtime.signals.take(name, (value) => operation.resolve(value)));
      return {
        kind: "wait",
        activate: () => fireAt(runtime, operation, (operation.entry.event as EventOf<"SignalAwaited">).payload.until),
        settle: () => operation.reject(timedOut(`The signal "${name}" did not come in time.`)),
      };
    },
  );
}

/** Asks a person and gives their answer. It rejects with `timeout` if the request expires first. */
export function ask(runtime: Runtime, request: EventOf<"Suspended" | "BudgetExceeded">): Promise<PayloadOf<"Resumed">> {
  return runtime.operate<PayloadOf<"Resumed">>(
    () => request,
    (operation) => ({
      kind: "wait",
      activate: () => listenForDecision(runtime, operation),
      settle(outcome) {
        if (outcome.kind === "Resumed") operation.resolve(outcome.payload);
        else operation.reject(timedOut(`Nobody answered in time: ${(request as EventOf<"Suspended">).payload.reason}`));
      },
    }),
  );
}

function listenForDecision(runtime: Runtime, operation: Operation<PayloadOf<"Resumed">>): void {
  const { run } = runtime;
  const { position: seq, event } = operation.entry;
  const request = requestId(event, seq);
  const withdraw = runtime.post.expect(request, (mail) =>
    runtime.deliver(() => {
      run.consume(mail);
      if (!operation.isOpen) return undefined;
      return mail.type === "answer"
        ? { kind: "Resumed", payload: { input: mail.answer, seq, actor: mail.actor } }
        : { kind: "TimerFired", payload: { seq } };
    }),
  );
  operation.onClose(withdraw);
  if (event.kind !== "Suspended" || event.payload.expires_at === undefined) return;
  // The deadline goes through the mailbox like an answer, and the store lets only the first of them in.
  const expire = (): void => run.send(run.id, { type: "deadline", request });
  operation.onClose(run.alarm(timeToMs(event.payload.expires_at), expire));
}

function fireAt<Value>(runtime: Runtime, operation: Operation<Value>, until: string | undefined): void {
  if (until === undefined) return;
  const seq = operation.entry.position;
  const fire = (): void =>
    runtime.deliver(() => (operation.isOpen ? { kind: "TimerFired", payload: { seq } } : undefined));
  operation.onClose(runtime.run.alarm(timeToMs(until), fire));
}

function timedOut(message: string): KeelsonError {
  return new KeelsonError("timeout", { message, hint: "Catch this error in the workflow to carry on without it." });
}
