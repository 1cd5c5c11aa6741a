import { InDoubt, NotApplied } from "keelson";
import { builtinProviders, provider } from "keelson/flow";
import { describe, expect, it } from "vitest";
import { mayHaveApplied } from "../../src/flow/provider.ts";
import { checkProvider } from "../../src/testing/provider-conformance.ts";
import { define, pay, ran, started, watched } from "../flow/run-support.ts";
import { crashTest, gate } from "../support/engine.ts";
import { failed, testProvider } from "../support/test-provider.ts";
import { SECRET, session } from "./support.ts";

const never = () => new Promise(() => {});
const withAction = (action) => session(provider({ name: "mine", actions: { act: action } }));
const throwing = (error) => withAction({ execute: () => Promise.reject(error) });

describe("a provider made of plain functions", () => {
  it("tells a certain failure from one that may have applied and from a lost answer", async () => {
    const declined = await (await throwing(new NotApplied("declined"))).call("act", {});
    expect([declined.error.retryable, mayHaveApplied(declined)]).toEqual([true, false]);
    const broken = await (await throwing(Object.assign(new Error(`bad ${SECRET}`), { code: "target_stale" }))).call(
      "act",
      {},
    );
    expect(broken.error).toEqual({
      code: "action_failed_final",
      message: "bad [REDACTED]",
      retryable: false,
      details: { mayHaveApplied: true },
    });
    const reset = await throwing(
      new Error("lost", { cause: Object.assign(new Error(SECRET), { code: "ECONNRESET" }) }),
    );
    const lost = await reset.call("act", {}).catch((error) => error);
    expect([lost.name, lost.message, lost.cause]).toEqual(["InDoubt", "lost: [REDACTED]", undefined]);
  });

  it("keeps its deadline when the action ignores it", async () => {
    const { requestFor, send, fate } = await withAction({ execute: never });
    const request = requestFor("act", {}, { actionTimeoutMs: 20 });
    expect((await send(request)).outcome).toBe("timedOut");
    expect(await fate(request)).toEqual({ fate: "startedNoTerminal" });
  });

  it("never sends what was prepared too late, or after a cancel", async () => {
    let sent = 0;
    let finish;
    const { requestFor, send, fate } = await withAction({
      prepare: () => new Promise((resolve) => (finish = () => resolve(() => sent++))),
    });
    const late = requestFor("act", {}, { actionTimeoutMs: 20 });
    expect((await send(late)).error.code).toBe("not_ready");
    finish();
    expect((await send(requestFor("act", {}), AbortSignal.abort())).outcome).toBe("cancelled");
    expect([await fate(late), sent]).toEqual([{ fate: "neverDispatched" }, 0]);
  });

  it("checks arguments and gives plain JSON", async () => {
    const { call, output } = await withAction({
      inputSchema: { type: "object", required: ["ms"] },
      execute: ({ ms }) => (ms ? { at: new Date(ms) } : undefined),
    });
    expect((await call("act", {})).error).toMatchObject({
      code: "bind_arguments_invalid",
      message: expect.stringContaining("ms"),
    });
    expect(await output("act", { ms: 1 })).toEqual({ at: "1970-01-01T00:00:00.001Z" });
    expect(await output("act", { ms: 0 })).toBeNull();
  });

  it("says what is wrong with its declaration", () => {
    expect(() => provider({ name: "mine", actions: { act: { run() {} } } })).toThrow('"act" has no execute function');
  });

  it("stands beside four built-in providers", () => {
    expect(builtinProviders().map(({ manifest }) => manifest.name)).toEqual(["browser", "http", "process", "tools"]);
  });
});

describe("a flow on such a provider", () => {
  const bankWith = (action) => provider({ name: "bank", actions: { pay: action } });

  it.for([
    [true, 1],
    [false, 2],
  ])("parks until a request can no longer land (it lands: %s)", async ([lands, sends]) => {
    const bank = { sends: 0, holds: false };
    const own = bankWith({
      execute: () => (++bank.sends === 1 ? Promise.reject(new InDoubt("lost")) : {}),
      reconcile: () => (bank.holds ? { fate: "completed", output: {} } : { fate: "neverDispatched" }),
      reconcileAfter: "1h",
    });
    const retry = { max_attempts: 2, backoff_ms: 0, retry_on: ["action_timed_out"] };
    const run = await ran([pay("a", {}, { retry })], { provider: own });
    expect([run.state.status, bank.sends]).toEqual(["waiting", 1]);
    bank.holds = lands;
    await run.clock.advance("2h");
    expect([(await run.rest()).status, bank.sends]).toEqual(["completed", sends]);
  });

  it("puts a lost answer to a person at once when there is no probe", async () => {
    const { state } = await ran([pay("a")], {
      provider: bankWith({ execute: () => Promise.reject(new InDoubt("lost")) }),
    });
    expect(state).toMatchObject({ status: "needs_reconciliation", reason: expect.stringMatching(/lost$/) });
  });

  it("gives an action the longer deadline that it declares", async () => {
    const answer = gate();
    const { reached, script } = watched(() => answer.opened.then(() => ({})));
    const run = await started([pay("a")], { provider: bankWith({ timeoutMs: () => 600_000, execute: script }) });
    await reached;
    await run.clock.advance("5m");
    answer.open();
    expect((await run.rest()).status).toBe("completed");
  });

  it("can be crash-tested, which finds a probe that lies", async () => {
    const kinds = async (reconcile) => {
      const execute = (_, call) =>
        call.memory
          .set("seen", true)
          .catch(() => {})
          .then(() => ({}));
      const { problems } = await crashTest(await define([pay("a")], { providers: [bankWith({ execute, reconcile })] }));
      return [...new Set(problems.map(({ kind }) => kind))];
    };
    expect(await kinds(undefined)).toEqual([]);
    expect(await kinds(() => ({ fate: "neverDispatched" }))).toEqual(["repeated_write"]);
  });
});

describe("the conformance suite", () => {
  const failures = async (candidate, samples) =>
    (await checkProvider(candidate, samples)).filter(({ status }) => status === "failed").map(({ name }) => name);

  it("skips what it has no sample for", async () => {
    const statuses = (await checkProvider(testProvider())).map(({ status }) => status);
    expect(new Set(statuses)).toEqual(new Set(["passed", "skipped"]));
  });

  it("catches a provider that forgets what it sent", async () => {
    const forgetful = testProvider({ reconcile: () => ({ fate: "neverDispatched" }) });
    expect(await failures(forgetful, { write: { action: "echo", count: () => forgetful.count() } })).toEqual([
      "reconciles in a later session without sending anything",
      "never denies a mutation that it sent but could not note",
    ]);
  });

  it("catches a provider that calls a timeout a failure", async () => {
    const hasty = testProvider({ actions: { slow: () => failed("timeout", true) } });
    expect(await failures(hasty, { hang: { action: "slow" } })).toEqual([
      "leaves a mutation that times out in doubt",
      "leaves a mutation that is cancelled in doubt",
    ]);
  });

  it("catches a leaked secret and wrong evidence", async () => {
    const leaky = testProvider({
      actions: { leak: ({ text }) => Promise.reject(new Error(text)) },
      session: { fetchEvidence: async () => Buffer.from("{}") },
    });
    expect(await failures(leaky, { echo: (text) => ({ action: "leak", args: { text } }) })).toEqual([
      "gives each part of an observation or says why not",
      "keeps secrets out of outputs, errors, evidence and memory",
    ]);
  });
});
