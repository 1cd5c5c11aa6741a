import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import {
  type ActionRequest,
  detachedRequest,
  type Provider,
  type ProviderSession,
  type SessionRequest,
} from "../flow/provider.ts";
import { compileSchema, schemaViolations } from "../kernel/json-schema.ts";
import { describeError } from "../log/errors.ts";
import type { ActionOutcome, AssetRef, Observation } from "../log/flow/events.ts";
import { sha256Hex } from "../log/json/canonical.ts";
import type { Json, JsonObject } from "../log/json/value.ts";

type SampleCall = { action: string; args?: JsonObject };

/** Calls that the suite may make on your target. A check whose sample is missing is skipped. */
export interface ProviderSamples {
  /** Made at the start of each session, as a navigation might be. */
  setup?: SampleCall;
  /** A readonly call that succeeds. */
  read?: SampleCall;
  /** A mutation that succeeds, and how many times the target has seen it. */
  write?: SampleCall & { count(): number | Promise<number> };
  /** A mutation that is sent at once and not answered for at least ten seconds. */
  hang?: SampleCall;
  /** A call that gets the given text back in its output, error or evidence. */
  echo?(text: string): SampleCall;
}

export type CheckResult = { name: string; status: "passed" | "failed" | "skipped"; reason?: string };

/**
 * Holds a provider to the contract that the runner relies on. It needs no test runner and never throws.
 *
 * @example
 * const results = await checkProvider(mine, { read: { action: "mail.list" } });
 * assert.deepEqual(results.filter(({ status }) => status === "failed"), []);
 */
export async function checkProvider(provider: Provider, samples: ProviderSamples = {}): Promise<CheckResult[]> {
  const results: CheckResult[] = [];
  for (const [name, check] of Object.entries(CHECKS)) {
    const rig = new Rig(provider, samples);
    let timer: NodeJS.Timeout | undefined;
    const tooSlow = new Promise<never>((_, reject) => {
      timer = setTimeout(() => reject(new Error(`no result after ${CHECK_MS} ms`)), CHECK_MS);
    });
    try {
      const reason = await Promise.race([check(rig, samples).finally(() => rig.close()), tooSlow]);
      results.push(reason === undefined ? { name, status: "passed" } : { name, status: "skipped", reason });
    } catch (error) {
      results.push({ name, status: "failed", reason: describeError(error) });
    } finally {
      clearTimeout(timer);
    }
  }
  return results;
}

const CHECK_MS = 120_000;
const HANG_MS = 1500;
const NO_CANCEL = new AbortController().signal;

/** One run's worth of sessions, which share its memory. */
class Rig {
  readonly provider: Provider;
  readonly secret = `secret${randomUUID().replaceAll("-", "")}`;
  /** Every value that was put into memory. */
  readonly remembered: Json[] = [];
  /** While set, nothing can be remembered, as when the run has gone to another owner. */
  fenced = false;
  readonly #setup: SampleCall | undefined;
  readonly #sessions: ProviderSession[] = [];
  readonly #request: SessionRequest;

  constructor(provider: Provider, { setup }: ProviderSamples) {
    this.provider = provider;
    this.#setup = setup;
    const base = detachedRequest({ runId: randomUUID() });
    const set = async (key: string, value: Json): Promise<void> => {
      if (this.fenced) throw new Error("this process no longer owns the run");
      this.remembered.push(value);
      await base.memory.set(key, value);
    };
    const redact = <Value>(value: Value): Value =>
      JSON.parse(JSON.stringify(value).replaceAll(this.secret, "[REDACTED]"));
    this.#request = { ...base, memory: { ...base.memory, set }, redact };
  }

  async open({ setUp = true } = {}): Promise<ProviderSession> {
    const session = await this.provider.openSession(this.#request);
    this.#sessions.push(session);
    if (setUp && this.#setup) await succeed(session, requestFor(this.#setup, "mutating"));
    return session;
  }

  async close(): Promise<void> {
    await Promise.allSettled(this.#sessions.map((session) => session.end("shutdown")));
  }
}

function requestFor({ action, args = {} }: SampleCall, effect: ActionRequest["effect"]): ActionRequest {
  return {
    callId: randomUUID(),
    idempotencyKey: randomUUID(),
    actionName: action,
    arguments: args,
    effect,
    idempotent: false,
  };
}

async function succeed(
  session: ProviderSession,
  request: ActionRequest,
): Promise<Extract<ActionOutcome, { result: object }>> {
  const outcome = await session.execute(request, NO_CANCEL);
  assert.ok(outcome.outcome === "succeeded", `${request.actionName} gave ${JSON.stringify(outcome)}`);
  return outcome;
}

function assetsOf(observation: Observation | undefined): AssetRef[] {
  return [observation?.screenshot, observation?.uiSnapshot?.evidence].filter((asset) => asset !== undefined);
}

/** Everything that an outcome cites, checked against its digest. */
async function fetchAll(session: ProviderSession, assets: AssetRef[]): Promise<string> {
  const contents: string[] = [];
  for (const asset of assets) {
    const bytes = await session.fetchEvidence(asset);
    if (asset.sha256 !== undefined) assert.equal(sha256Hex(bytes), asset.sha256, `the digest of ${asset.id} is wrong`);
    contents.push(new TextDecoder().decode(bytes));
  }
  return contents.join("\n");
}

function citedBy(outcome: ActionOutcome): AssetRef[] {
  if (outcome.outcome !== "succeeded") return [];
  const { evidence, before, after } = outcome.result;
  return [...evidence, ...assetsOf(before), ...assetsOf(after)];
}

async function staysInDoubt(rig: Rig, request: ActionRequest, signal: () => AbortSignal): Promise<undefined> {
  const session = await rig.open();
  const startedAtMs = Date.now();
  const outcome = await session.execute(request, signal()).catch(() => undefined);
  assert.ok(Date.now() - startedAtMs < 10_000, "the call went on long after it should have stopped");
  assert.ok(
    outcome?.outcome !== "failed" && outcome?.outcome !== "succeeded",
    `an unanswered mutation gave ${JSON.stringify(outcome)}`,
  );
  await session.end("shutdown");
  const { fate } = await (await rig.open({ setUp: false })).reconcile(request, AbortSignal.timeout(HANG_MS));
  assert.notEqual(fate, "neverDispatched", "a mutation that was sent is said to be neverDispatched");
}

/** A check throws when it fails, and returns a reason when it cannot be made. */
const CHECKS: Record<string, (rig: Rig, samples: ProviderSamples) => Promise<string | undefined>> = {
  async "attests its manifest, with usable schemas"(rig) {
    const { name, version, verbBindings } = rig.provider.manifest;
    const { provider, device } = (await rig.open({ setUp: false })).attestation();
    assert.deepEqual(provider, { name, version });
    const names = device.actions.map((action) => action.name);
    assert.equal(new Set(names).size, names.length, "two actions share a name");
    for (const { actionName } of verbBindings)
      assert.ok(names.includes(actionName), `${actionName} is bound to a verb but not attested`);
    for (const { inputSchema, outputSchema = {} } of device.actions) [inputSchema, outputSchema].forEach(compileSchema);
  },
  async "attests the same in every session"(rig) {
    const [first, second] = [await rig.open({ setUp: false }), await rig.open({ setUp: false })];
    assert.deepEqual(second.attestation(), first.attestation());
    assert.notEqual(
      (await second.currentCursor()).sessionId,
      (await first.currentCursor()).sessionId,
      "two sessions share an id",
    );
  },
  async "rejects an action that it did not attest"(rig) {
    const session = await rig.open({ setUp: false });
    await assert.rejects(async () => session.execute(requestFor({ action: "no.such.action" }, "readonly"), NO_CANCEL));
  },
  async "ends twice and still reports its health"(rig) {
    const session = await rig.open({ setUp: false });
    assert.equal((await session.health()).ok, true);
    await session.end("completed");
    await session.end("completed");
    assert.equal(typeof (await session.health()).ok, "boolean");
  },
  async "gives each part of an observation or says why not"(rig) {
    if (rig.provider.manifest.channels.verify.length === 0) return "it has no verify channels";
    const session = await rig.open();
    const observation = await session.observe({ wants: ["screenshot", "uiSnapshot"] });
    for (const part of ["screenshot", "uiSnapshot"] as const)
      assert.notEqual(
        part in observation,
        `${part}Omission` in observation,
        `${part} needs either evidence or an omission`,
      );
    await fetchAll(session, assetsOf(observation));
    if (observation.uiSnapshot)
      assert.ok(
        Array.isArray(JSON.parse(await fetchAll(session, [observation.uiSnapshot.evidence])).nodes),
        "the tree has no nodes",
      );
  },
  async "answers a read with JSON that fits its schema, and holds its evidence"(rig, { read }) {
    if (!read) return "no read sample";
    const session = await rig.open();
    const request = requestFor(read, "readonly");
    const outcome = await succeed(session, request);
    const { callId, output } = outcome.result;
    assert.equal(callId, request.callId);
    assert.deepEqual(JSON.parse(JSON.stringify(output)), output);
    const { outputSchema = true } = session.attestation().device.actions.find(({ name }) => name === read.action) ?? {};
    assert.deepEqual(schemaViolations(outputSchema, output), []);
    await fetchAll(session, citedBy(outcome));
  },
  async "sends a mutation once and rejects its call id after that"(rig, { write }) {
    if (!write) return "no write sample";
    const [session, request, before] = [await rig.open(), requestFor(write, "mutating"), await write.count()];
    await succeed(session, request);
    await assert.rejects(async () => session.execute(request, NO_CANCEL));
    assert.equal(await write.count(), before + 1);
  },
  async "reconciles in a later session without sending anything"(rig, { write }) {
    if (!write) return "no write sample";
    const [first, sent, unsent] = [await rig.open(), requestFor(write, "mutating"), requestFor(write, "mutating")];
    const { result } = await succeed(first, sent);
    await first.end("shutdown");
    const [second, before] = [await rig.open({ setUp: false }), await write.count()];
    const found = await second.reconcile(sent, NO_CANCEL);
    assert.notEqual(found.fate, "neverDispatched", "a mutation that was sent is said to be neverDispatched");
    if (found.fate === "completed")
      assert.deepEqual(found.outcome.outcome === "succeeded" && found.outcome.result.output, result.output);
    assert.notEqual(
      (await second.reconcile(unsent, NO_CANCEL)).fate,
      "completed",
      "a mutation that was never sent is said to be completed",
    );
    assert.equal(await write.count(), before);
  },
  async "never denies a mutation that it sent but could not note"(rig, { write }) {
    if (!write) return "no write sample";
    const [session, request, before] = [await rig.open(), requestFor(write, "mutating"), await write.count()];
    rig.fenced = true;
    await session.execute(request, NO_CANCEL).catch(() => undefined);
    rig.fenced = false;
    const { fate } = await (await rig.open({ setUp: false })).reconcile(request, NO_CANCEL);
    if (fate === "neverDispatched")
      assert.equal(await write.count(), before, "a mutation that was sent is said to be neverDispatched");
  },
  async "leaves a mutation that times out in doubt"(rig, { hang }) {
    if (!hang) return "no hang sample";
    return staysInDoubt(rig, { ...requestFor(hang, "mutating"), actionTimeoutMs: HANG_MS }, () => NO_CANCEL);
  },
  async "leaves a mutation that is cancelled in doubt"(rig, { hang }) {
    if (!hang) return "no hang sample";
    return staysInDoubt(rig, requestFor(hang, "mutating"), () => AbortSignal.timeout(HANG_MS));
  },
  async "keeps secrets out of outputs, errors, evidence and memory"(rig, { echo }) {
    if (!echo) return "no echo sample";
    const session = await rig.open();
    const said = await session.execute(requestFor(echo(rig.secret), "mutating"), NO_CANCEL).then(
      async (outcome) => JSON.stringify(outcome) + (await fetchAll(session, citedBy(outcome))),
      (error: unknown) => describeError(error),
    );
    await session.end("shutdown");
    assert.ok(!said.includes(rig.secret), "the secret came back");
    assert.ok(!JSON.stringify(rig.remembered).includes(rig.secret), "the secret was put into memory");
  },
};
