import type { Kernel } from "../kernel/kernel.ts";
import { readMail } from "../kernel/mail.ts";
import { type Answer, checkAnswer } from "../kernel/requests.ts";
import type { Request } from "../kernel/vocabulary.ts";
import type { PayloadOf } from "../log/agent/events.ts";
import { fromWire, toWire } from "../log/value-codec.ts";
import type { RunRow } from "../store/rows.ts";
import type { Store } from "../store/store.ts";
import { claimWrite, readClaim } from "../workflow/claims.ts";
import type { Resolution } from "../workflow/doubt.ts";
import { doubtFor } from "../workflow/requests.ts";
import { AgentSummarizer } from "../workflow/summarizer.ts";
import { failureOutput } from "../workflow/tool-output.ts";
import { refold } from "./vocabularies.ts";

// A write that was in doubt when its run was abandoned keeps its cross-run key until a person says what became of it.

interface UnsettledClaim {
  request: Request;
  intent: PayloadOf<"ToolCallRequested">;
  version: number;
}

export async function unsettledClaims(store: Store, run: RunRow): Promise<UnsettledClaim[]> {
  const summarizer = run.status === "abandoned" ? await refold(store, run) : undefined;
  if (!(summarizer instanceof AgentSummarizer)) return [];
  const claims: UnsettledClaim[] = [];
  for (const write of summarizer.writesInDoubt()) {
    const { intent } = write;
    const { claim, version } = await readClaim(store, intent.payload);
    if (claim?.runId !== run.id || claim.seq !== intent.payload.seq || claim.settled) continue;
    const why = `its run was abandoned, and other runs wait for its key ${intent.payload.idempotency_key}.`;
    claims.push({ request: doubtFor(write, why), intent: intent.payload, version });
  }
  return claims;
}

/** An answer that was accepted just before the abandon never reached the log, and still counts for the key. */
export async function settleAnsweredClaims(kernel: Kernel, run: RunRow): Promise<void> {
  const claims = await unsettledClaims(kernel.store, run);
  const decisions = claims.length > 0 ? (await kernel.store.decisions(run.id)).map(readMail) : [];
  for (const decision of decisions) {
    const claim = decision.type === "answer" && claims.find(({ request }) => request.id === decision.request);
    if (claim) await settle(kernel, run, claim, fromWire(decision.answer) as Resolution);
  }
}

/** False when the answer is not about such a claim, or another answer came first. */
export async function settleClaim(kernel: Kernel, run: RunRow, { requestId, value }: Answer): Promise<boolean> {
  await settleAnsweredClaims(kernel, run);
  const claim = (await unsettledClaims(kernel.store, run)).find(({ request }) => request.id === requestId);
  if (claim === undefined) return false;
  checkAnswer(claim.request, value);
  return settle(kernel, run, claim, value as Resolution);
}

async function settle(kernel: Kernel, run: RunRow, claim: UnsettledClaim, said: Resolution): Promise<boolean> {
  const output =
    "output" in said ? toWire(said.output) : "error" in said && failureOutput("handler", toWire(said.error), 1, false);
  const settled = claimWrite(run.id, claim.intent, { atMs: kernel.clock.now(), output });
  const record = { ...settled, ...("retry" in said && { value: null }), ifVersion: claim.version };
  return (await kernel.committer.submit({ type: "write", records: [record] })).ok;
}
