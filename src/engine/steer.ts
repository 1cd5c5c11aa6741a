import type { Kernel } from "../kernel/kernel.ts";
import { type Message, newMail } from "../kernel/mail.ts";
import { checkName } from "../kernel/new-run.ts";
import { type Answer, answerRequest } from "../kernel/requests.ts";
import { KeelsonError } from "../log/errors.ts";
import { toWire } from "../log/value-codec.ts";
import { hasEnded, type RunRow } from "../store/rows.ts";
import { settleAnsweredClaims, settleClaim } from "./abandoned-claims.ts";
import { findMovableRun, findRun, runEnded } from "./find-run.ts";
import { LOOK_MS } from "./wait.ts";

// What people and other processes tell a run. All of it is mail, so none of it needs the run's definition.

/** Answers a request of the run, or of a run below it. */
export async function answer(kernel: Kernel, runId: string, given: Answer): Promise<RunRow> {
  checkNotes(given);
  const requestId = String(given.requestId);
  const run = await findMovableRun(kernel, runId);
  const slash = run.requestIds.includes(requestId) ? -1 : requestId.indexOf("/");
  const child = slash > 0 ? await kernel.store.run(requestId.slice(0, slash)) : undefined;
  if (child?.rootId === run.rootId)
    return answer(kernel, child.id, { ...given, requestId: requestId.slice(slash + 1) });
  if (!(await settleClaim(kernel, run, given))) await answerRequest(kernel, run, { ...given, requestId });
  return run;
}

export async function signal(
  kernel: Kernel,
  runId: string,
  { name, value, key }: { name: string; value: unknown; key?: string },
): Promise<{ duplicate: boolean }> {
  checkName("the name of a signal", name);
  if (key !== undefined) checkName("the key of a signal", key);
  const message: Message = { type: "signal", name, value: toWire(value) };
  const run = await findMovableRun(kernel, runId);
  if (run.vocabulary === "flow") {
    throw new KeelsonError("invalid_signal", {
      message: `Run ${runId} is a flow, and flows take no signals.`,
      hint: "Answer its human step with `keelson resume`.",
    });
  }
  const sent = await post(kernel, run, message, key === undefined ? null : `signal:${JSON.stringify([name, key])}`);
  if (sent === "ended") throw runEnded(await findRun(kernel, runId));
  return { duplicate: sent === "duplicate" };
}

export async function cancel(kernel: Kernel, runId: string, by: { reason?: string; actor?: string }): Promise<void> {
  checkNotes(by);
  const message: Message = { type: "cancel", reason: by.reason, actor: by.actor };
  const before = await findMovableRun(kernel, runId);
  const sent = await post(kernel, before, message);
  // It must not have to wait for its turn in a queue only to end.
  if (sent === "sent" && before.queue !== null && before.epoch === 0 && before.length === 1) await kernel.tidy(before);
  if (sent !== "ended") return;
  const run = await findRun(kernel, runId);
  if (run.status !== "cancelled") throw runEnded(run, "There is nothing left to cancel.");
}

export async function stop(kernel: Kernel, runId: string): Promise<void> {
  const run = await findMovableRun(kernel, runId);
  if (run.vocabulary !== "flow") {
    throw new KeelsonError("invalid_stop", {
      message: `Run ${runId} is not a flow, and only a flow can be stopped between steps.`,
      hint: "Cancel it, or close the engine that runs it.",
    });
  }
  if ((await post(kernel, run, { type: "stop" })) === "ended") throw runEnded(await findRun(kernel, runId));
}

/** Resolves once the run has ended: by its owner if it has a live one, and otherwise here. */
export async function abandon(kernel: Kernel, runId: string, reason: string | undefined): Promise<void> {
  checkNotes({ reason });
  await post(kernel, await findMovableRun(kernel, runId), { type: "abandon", reason });
  const changes = kernel.feed.subscribe(runId, "rest");
  try {
    for (;;) {
      const run = await findMovableRun(kernel, runId);
      if (run.status === "abandoned") return await settleAnsweredClaims(kernel, run);
      if (hasEnded(run.status)) throw runEnded(run, "There is nothing left to abandon.");
      if (run.owner === null && (await kernel.tidy(run))) continue;
      // An owner that dies announces nothing.
      await changes.next().finally(kernel.clock.setTimer(LOOK_MS, changes.wake, "upkeep"));
    }
  } finally {
    changes.close();
  }
}

export async function post(
  kernel: Kernel,
  run: RunRow,
  message: Message,
  key: string | null = null,
): Promise<"sent" | "duplicate" | "ended"> {
  const mail = newMail(run.id, message, kernel.clock.now(), key);
  const receipt = await kernel.committer.submit({ type: "post", mail });
  kernel.include(run.rootId);
  return receipt.ok ? "sent" : receipt.refusal === "duplicate" ? "duplicate" : "ended";
}

function checkNotes({ reason, actor }: { reason?: unknown; actor?: unknown }): void {
  for (const [name, note] of Object.entries({ reason, actor })) {
    if (note === undefined || typeof note === "string") continue;
    throw new KeelsonError("invalid_option", {
      message: `The ${name} must be text.`,
      hint: "Pass a string, or leave it out.",
    });
  }
}
