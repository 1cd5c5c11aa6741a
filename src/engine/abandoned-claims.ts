import type { Kernel } from "../kernel/kernel.ts";
import { type Answer, checkAnswer } from "../kernel/requests.ts";
import type { Request } from "../kernel/vocabulary.ts";
import type { PayloadOf } from "../log/agent/events.ts";
import { toWire } from "../log/value-codec.ts";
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
  for (const { intent, state } of summarizer.writesInDoubt()) {
    const { claim, version } = await readClaim(store, intent.payload);
    if (claim?.runId !== run.id || claim.seq !== intent.payload.seq || claim.settled) continue;
    const why = `its run was abandoned, and other runs wait for its key ${intent.payload.idempotency_key}.`;
    claims.push({ request: doubtFor(intent.payload, state.sentAt.position, why), intent: intent.payload, version });
  }
  return claims;
}

/** False when the answer is not about such a claim, or another answer came first. */
export async function settleClaim(kernel: Kernel, run: RunRow, { requestId, value }: Answer): Promise<boolean> {
  const found = (await unsettledClaims(kernel.store, run)).find(({ request }) => request.id === requestId);
  if (found === undefined) return false;
  checkAnswer(found.request, value);
  const said = value as Resolution;
  const output =
    "output" in said ? toWire(said.output) : "error" in said && failureOutput("handler", toWire(said.error), 1, false);
  const settled = claimWrite(run.id, found.intent, { atMs: kernel.clock.now(), output });
  const record = { ...settled, ...("retry" in said && { value: null }), ifVersion: found.version };
  return (await kernel.committer.submit({ type: "write", records: [record] })).ok;
}
