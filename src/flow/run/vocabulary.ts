import type { Entry, Request, RunResult, Summarizer, Summary, Vocabulary } from "../../kernel/vocabulary.ts";
import { KeelsonError } from "../../log/errors.ts";
import { leavesGateOpen } from "../../log/flow/checkpoint.ts";
import type { FlowEvent, FlowPayload, RunPath, SupervisePolicy, VerdictStatus } from "../../log/flow/events.ts";
import { formatRunPath, instanceOf } from "../../log/flow/run-path.ts";
import type { JsonObject } from "../../log/json/value.ts";
import { toWire } from "../../log/value-codec.ts";
import { toRequest } from "./answers.ts";
import { REASONS } from "./interrupt.ts";

/** An event without what the kernel adds to it. */
export type FlowEntry = Pick<FlowEvent, "runPath" | "payload">;

/** What a flow that did not fail gives its caller. `verdict` is null when nothing was judged. */
export type FlowResult = { verdict: Exclude<VerdictStatus, "fail"> | null; outputs: JsonObject };

export function toFlowEvent(runId: string, { position, atMs, event }: Entry<FlowEntry>): FlowEvent {
  return { runId, seq: position + 1, atMs, runPath: event.runPath, payload: event.payload };
}

export const flowVocabulary: Vocabulary<FlowEntry> = {
  name: "flow",
  encode: (runId, entry) => JSON.stringify(toFlowEvent(runId, entry)),
  decode(text) {
    const { seq, atMs, runPath, payload }: FlowEvent = JSON.parse(text);
    return { position: seq - 1, atMs, event: { runPath, payload } };
  },
  summarizer: () => new FlowSummarizer(),
};

class FlowSummarizer implements Summarizer<FlowEntry> {
  progress = 0;
  #root: RunPath = [];
  #request: Request | undefined;
  #askedAt = "";
  #supervision: SupervisePolicy | null = null;
  /** Set while the run is suspended for a reason that no answer lifts. */
  #blockedBy: string | undefined;
  /** The latest event inside a step. */
  #last: FlowEntry | undefined;
  #abortedAt: RunPath | undefined;
  #finished: FlowPayload<"runFinished"> | undefined;

  apply({ event }: Entry<FlowEntry>): boolean {
    const { runPath, payload } = event;
    if (runPath.length > 1) this.#last = event;
    switch (payload.type) {
      case "runStarted":
      case "runResumed":
        this.#root = runPath;
        this.#supervision = payload.supervisePolicy;
        this.#blockedBy = this.#abortedAt = this.#finished = undefined;
        return true;
      case "runSuspended":
        if (isBlocking(payload.reason)) this.#blockedBy = payload.reason ?? "suspended";
        return true;
      case "runFinished":
        this.#finished = payload;
        if (payload.verdict || payload.outputs) this.#abortedAt = undefined;
        return true;
      case "humanRequested":
        this.#request = toRequest(runPath, payload, this.#supervision);
        this.#askedAt = instanceOf(runPath);
        return true;
      case "humanResponded":
        return !leavesGateOpen(payload) && this.#closeRequest();
      case "stepExited":
        this.progress++;
        this.#abortedAt = payload.state === "aborted" ? (this.#abortedAt ?? runPath) : undefined;
        return this.#leaveStep(runPath);
      case "verdictRecorded":
        return this.#leaveStep(runPath);
      default:
        return false;
    }
  }

  summary(): Summary {
    const spend = { tokens: 0, costUsd: 0 };
    const result = this.result();
    if (result)
      return { ...spend, status: result.status, verdict: result.verdict, reason: this.#ending(), requests: [] };
    const request = this.#request;
    if (request) {
      const status = request.kind === "doubt" ? "needs_reconciliation" : "suspended";
      return { ...spend, status, reason: request.reason, requests: [request] };
    }
    if (this.#blockedBy !== undefined) return { ...spend, status: "blocked", reason: this.#blockedBy, requests: [] };
    return {
      ...spend,
      status: "waiting",
      reason: this.#last && `at ${formatRunPath(this.#last.runPath)}`,
      requests: [],
    };
  }

  result(): RunResult | undefined {
    if (!this.#finished) return undefined;
    const { verdict, cause, outputs = {} } = this.#finished;
    if (cause) return { status: cause };
    if (verdict?.status !== "fail" && !this.#abortedAt) {
      const output: FlowResult = { verdict: verdict?.status ?? null, outputs };
      return { status: "completed", output: toWire(output), verdict: verdict?.status };
    }
    const error = new KeelsonError(verdict ? "flow_failed" : "flow_aborted", {
      message: verdict ? `The flow failed: ${verdict.summary}` : `The flow was ${this.#ending()}.`,
      hint: "`keelson report ID` shows the evidence. After a correction, `keelson resume ID FILE` goes on from there.",
    });
    error.stack = undefined;
    return { status: "failed", error: toWire(error), verdict: verdict?.status };
  }

  abandon(reason: string | undefined): FlowEntry[] {
    return this.#cutShort("abandoned", reason);
  }

  cancel({ reason }: { reason?: string }): FlowEntry[] {
    return this.#cutShort("cancelled", reason);
  }

  #cutShort(cause: "abandoned" | "cancelled", reason: string | undefined): FlowEntry[] {
    return [{ runPath: this.#root, payload: { type: "runFinished", verdict: null, cause, reason } }];
  }

  #ending(): string | undefined {
    const { cause, reason, verdict } = this.#finished ?? {};
    if (cause) return reason;
    return this.#abortedAt ? `aborted at ${formatRunPath(this.#abortedAt)}` : verdict?.summary;
  }

  /** An edit judges finished steps again, which says nothing about the step that is waiting. */
  #leaveStep(path: RunPath): boolean {
    return (
      this.#request !== undefined && `${this.#askedAt}/`.startsWith(`${instanceOf(path)}/`) && this.#closeRequest()
    );
  }

  #closeRequest(): boolean {
    const wasOpen = this.#request !== undefined;
    this.#request = undefined;
    return wasOpen;
  }
}

function isBlocking(reason: string | null): boolean {
  if (reason?.startsWith(REASONS.cancelDeferredPrefix) || reason === REASONS.stopDeferred) return false;
  return !reason?.startsWith(REASONS.awaitingPrefix);
}
