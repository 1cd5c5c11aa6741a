import { hash } from "node:crypto";
import { hashInput } from "../kernel/new-run.ts";
import type { Services } from "../kernel/services.ts";
import { decodeOwnAgentEnvelope } from "../log/agent/codec.ts";
import type { AgentEvent, PayloadOf } from "../log/agent/events.ts";
import { KeelsonError } from "../log/errors.ts";
import type { Json } from "../log/json/value.ts";
import { hasEnded, type RecordWrite } from "../store/rows.ts";
import type { Store } from "../store/store.ts";
import type { LiveCall } from "./call.ts";
import type { Runtime } from "./runtime.ts";
import { readFailure } from "./tool-output.ts";

type Intent = PayloadOf<"ToolCallRequested">;

/** Who has a cross-run key. */
export interface Claim {
  runId: string;
  seq: number;
  inputHash: string;
  /** `position` is that of the completion; a claim that a person settled holds the output itself. */
  settled?: { atMs: number; position?: number; output?: Json };
}

export const CLAIM_PREFIX = "claim/";
const POLL_MS = { least: 50, most: 30_000 };

function claimKey({ tool, idempotency_key }: Intent): string {
  return CLAIM_PREFIX + hash("sha256", JSON.stringify([tool, idempotency_key]));
}

export async function readClaim(store: Store, intent: Intent): Promise<{ claim?: Claim; version: number }> {
  const record = await store.record(claimKey(intent));
  return { claim: record && JSON.parse(record.value), version: record?.version ?? 0 };
}

export function claimWrite(runId: string, intent: Intent, settled?: Claim["settled"]): RecordWrite {
  const claim: Claim = { runId, seq: intent.seq, inputHash: hashInput(intent.input), settled };
  return { key: claimKey(intent), value: JSON.stringify(claim), runId };
}

/** One call's dealings with its cross-run key. */
export class KeyClaim {
  private readonly runtime: Runtime;
  private readonly intent: Intent;
  private isHeld = false;

  constructor(runtime: Runtime, intent: Intent) {
    this.runtime = runtime;
    this.intent = intent;
  }

  /** The key is taken before a write goes out, so a call that does not hold it was never sent. */
  async check(): Promise<boolean> {
    const { claim } = await readClaim(this.runtime.view.services.store, this.intent);
    this.isHeld = claim?.runId === this.runtime.view.id && claim.seq === this.intent.seq;
    return this.isHeld;
  }

  /** Takes the key, waiting for it if need be; or gives the call's last event when another call has used it. */
  async take(call: LiveCall<unknown>, intentAtMs: number): Promise<AgentEvent | undefined> {
    const { run } = this.runtime;
    const { store, committer, clock } = run.services;
    await run.durable();
    while (!(await this.check()) && !call.interrupted) {
      const { claim, version } = await readClaim(store, this.intent);
      if (claim?.settled) return this.reuse(call, claim);
      if (claim === undefined || (await isGivenUp(run.services, claim))) {
        await committer.submit({
          type: "write",
          records: [{ ...claimWrite(run.id, this.intent), ifVersion: version }],
        });
      } else {
        call.waitFor(claim.runId);
        const waitMs = Math.min(Math.max((clock.now() - intentAtMs) / 2, POLL_MS.least), POLL_MS.most);
        await call.sleepUntil(clock.now() + Math.ceil(waitMs));
      }
    }
    return undefined;
  }

  /** Settles or frees the key in the commit that logs the call's end. */
  settleWith(event: AgentEvent): void {
    const { run } = this.runtime;
    if (!this.isHeld || event.kind !== "ToolCallCompleted") return;
    const failure = readFailure(event.payload.output);
    const settled = claimWrite(run.id, this.intent, { atMs: run.services.clock.now(), position: run.length });
    const isFreed = failure?.not_applied || failure?.kind === "cancelled";
    run.stage({ records: [isFreed ? { key: settled.key, value: null } : settled] });
  }

  private async reuse(call: LiveCall<unknown>, claim: Claim): Promise<AgentEvent> {
    const { seq, input, idempotency_key: key } = this.intent;
    if (claim.inputHash !== hashInput(input)) {
      const error = new KeelsonError("idempotency_key_collision", {
        message: `The key ${key} was used by run ${claim.runId} with different input.`,
        hint: "Give this call a key of its own, or the same input.",
        details: { key, runId: claim.runId },
      });
      return call.fail({ error, kind: "invalid_input", notApplied: true });
    }
    const { position, output = null } = claim.settled ?? {};
    const logged =
      position === undefined ? undefined : await eventAt(this.runtime.view.services.store, claim.runId, position);
    const copied = logged?.kind === "ToolCallCompleted" ? logged.payload.output : output;
    return {
      kind: "ToolCallCompleted",
      payload: { seq, output: copied, deduplicated_from: { run_id: claim.runId, seq: claim.seq } },
    };
  }
}

/** A run that has ended keeps an unsettled key only for a write that was in doubt when it was abandoned. */
async function isGivenUp({ store }: Services, claim: Claim): Promise<boolean> {
  const holder = await store.run(claim.runId);
  if (holder === undefined || !hasEnded(holder.status)) return false;
  const last = await eventAt(store, holder.id, holder.length - 1);
  if (last?.kind !== "RunAbandoned") return true;
  const { unresolved_write, unresolved_writes = [unresolved_write] } = last.payload;
  return !unresolved_writes.some((write) => write?.seq === claim.seq);
}

async function eventAt(store: Store, runId: string, position: number): Promise<AgentEvent | undefined> {
  const [entry] = await store.entries(runId, position, 1);
  return entry && decodeOwnAgentEnvelope(entry.text).event;
}
