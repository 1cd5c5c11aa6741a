import type { Mail } from "../kernel/mail.ts";
import { type Finding, probe } from "../kernel/probe.ts";
import type { AgentEvent } from "../log/agent/events.ts";
import { formatTime } from "../log/agent/time.ts";
import { describeError } from "../log/errors.ts";
import type { Json } from "../log/json/value.ts";
import { fromWire, toWire } from "../log/value-codec.ts";
import type { LiveCall } from "./call.ts";
import { doubtId } from "./requests.ts";

/** What a person or a probe says of a write in doubt. */
export type Resolution<Output = unknown> = { output: Output } | { error: unknown } | { retry: true };

interface Cause {
  reason: string;
  /** What the attempt threw, in wire form, unless its process died first. */
  error: Json | undefined;
}

const PROBE = "probe";

/**
 * Settles a write by its probe, else by a person. The probe's finding goes through the mailbox as an answer, so that
 * it and a person cannot both decide. Undefined means that the write did not happen and goes out again.
 */
export async function settleDoubt<Value>(call: LiveCall<Value>, cause: Cause): Promise<AgentEvent | undefined> {
  const { run } = call.runtime;
  const request = doubtId(call.state.sentAt.position);
  for (;;) {
    const found = await find(call);
    const probeAtMs = found.fate === "tooEarly" ? found.probeAtMs : undefined;
    if (found.fate === "tooEarly" || found.fate === "unknown") noteDoubt(call, cause, found, probeAtMs);
    else run.send(run.id, { type: "answer", request, answer: run.secrets.redact(toAnswer(found)), actor: PROBE });
    const mail = await awaitDecision(call, request, probeAtMs);
    if (mail?.type === "answer") {
      call.mail = mail;
      return follow(call, cause, fromWire(mail.answer) as Resolution<Value>, mail.actor ?? "person");
    }
  }
}

async function find<Value>({ plan, state, runtime }: LiveCall<Value>): Promise<Finding<Value>> {
  const { reconcile, label, timeoutMs } = plan;
  if (await plan.wasNeverSent?.()) return { fate: "neverDispatched" };
  if (reconcile === undefined) return { fate: "unknown", reason: "it has no probe" };
  return probe(runtime.run, {
    label,
    position: state.sentAt.position,
    deadlineAtMs: state.sentAt.atMs + timeoutMs,
    reconcileAfterMs: reconcile.afterMs,
    probeTimeoutMs: timeoutMs,
    probe: (abort) => reconcile.probe(abort, state.attempt),
  });
}

function toAnswer(found: Finding<unknown>): Json {
  try {
    if (found.fate === "completed") return toWire({ output: found.output });
    if (found.fate === "failed") return toWire({ error: found.error ?? "Its probe found that it had failed." });
    return { retry: true };
  } catch (error) {
    return { error: `Its probe's answer cannot be stored: ${describeError(error)}` };
  }
}

function noteDoubt<Value>(call: LiveCall<Value>, cause: Cause, found: Finding<Value>, probeAtMs?: number): void {
  if (call.state.phase === "doubt" && call.state.probeAtMs === probeAtMs) return;
  const why = found.fate === "unknown" ? `${cause.reason.replace(/\.$/, "")}, and ${found.reason}.` : cause.reason;
  const reason = call.runtime.run.secrets.redactText(why);
  const probe_at = probeAtMs === undefined ? undefined : formatTime(probeAtMs);
  call.note({ kind: "CallInDoubt", payload: { seq: call.seq, reason, probe_at, error: cause.error } });
}

/** Undefined when it is time to probe again. */
async function awaitDecision<Value>(
  call: LiveCall<Value>,
  request: string,
  probeAtMs?: number,
): Promise<Mail | undefined> {
  const { runtime } = call;
  let withdraw: (() => void) | undefined;
  let disarm: (() => void) | undefined;
  const mail = await runtime.pause<Mail | undefined>((wake) => {
    withdraw = runtime.post.expect(request, wake);
    if (probeAtMs === undefined) return;
    disarm = runtime.run.alarm(probeAtMs, () => {
      withdraw?.();
      wake(undefined);
    });
  });
  disarm?.();
  return mail;
}

function follow<Value>(
  call: LiveCall<Value>,
  cause: Cause,
  said: Resolution<Value>,
  by: string,
): AgentEvent | undefined {
  if ("output" in said) return call.plan.completed(said.output, by);
  if ("error" in said) {
    const error = said.error instanceof Error ? said.error : new Error(describeError(said.error));
    return call.fail({ error, kind: "handler", notApplied: false, settledBy: by });
  }
  // A write that keeps failing must run out of attempts; one that a crash or a person sends again does not.
  if (by === PROBE && cause.error !== undefined) return call.retryOrFail(fromWire(cause.error));
  call.noteFailure(`it did not happen, says the ${by === PROBE ? "probe" : `answer of ${by}`}`);
  return undefined;
}
