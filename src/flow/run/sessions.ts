import { attempt } from "../../kernel/attempt.ts";
import { DEFAULT_TIMEOUT_MS } from "../../kernel/effect.ts";
import type { OwnedRun } from "../../kernel/owned-run.ts";
import { assert, describeError, KeelsonError } from "../../log/errors.ts";
import type { EventCursor, ProviderHealth, ProviderStateSummary, Verdict } from "../../log/flow/events.ts";
import type { Json } from "../../log/json/value.ts";
import { secretNames } from "../expression/secrets.ts";
import type { ActionStep, BoundAttempt, FlowBundle } from "../ir.ts";
import { providerNames, walkSteps } from "../ir-walk.ts";
import { checkAttestations, type LockedFlow } from "../lock.ts";
import type { Provider, ProviderMemory, ProviderSession, SessionEnd } from "../provider.ts";
import type { Evaluated } from "./scope.ts";

const FORENSIC_TIMEOUT_MS = 2000;
const WRITE_BACK = { timeoutMs: 10_000, characters: 16_384, assets: 64 };
/** A run may be suspended any number of times, and each summary would repeat all earlier sessions. */
const LINEAGE_KEPT = 16;

export interface Target {
  provider: Provider;
  session: ProviderSession;
}

/** One segment's sessions with the providers of a flow. */
export class Sessions {
  readonly #run: OwnedRun;
  readonly #deviceId: string;
  readonly #byAction = new Map<string, Target>();
  /** Rejects the writes to memory that are waiting for the disk. */
  readonly #refusals = new Set<() => void>();
  #targets: Target[] = [];
  #attestation = { lockfileDigest: "", attestedAt: "" };

  constructor(run: OwnedRun, deviceId: string) {
    this.#run = run;
    this.#deviceId = deviceId;
    run.onHalt(() => {
      for (const refuse of this.#refusals) refuse();
      void this.end("shutdown");
    });
  }

  /** Throws `capability_drift` when a target is not what the flow was compiled for. */
  async open(flow: LockedFlow, providers: readonly Provider[]): Promise<void> {
    const run = this.#run;
    // A page can echo what an earlier segment typed, so every secret must be known before anything is observed.
    await Promise.allSettled(secretsOf(flow).map((name) => run.secrets.resolve(name)));
    for (const name of providerNames(flow)) {
      const provider = providers.findLast(({ manifest }) => manifest.name === name);
      if (!provider) throw missingProvider(flow, name);
      const session = await provider.openSession({
        runId: run.id,
        deviceId: this.#deviceId,
        memory: memoryOf(run, name, this.#refusals),
        redact: (value) => run.secrets.redact(value) as typeof value,
        secret: (secret) => run.secrets.resolve(secret),
      });
      const target = { provider, session };
      this.#targets.push(target);
      if (run.halted) return this.end("shutdown");
      for (const action of session.attestation().device.actions) this.#byAction.set(action.name, target);
    }
    checkAttestations(
      flow,
      this.#targets.map(({ session }) => session.attestation()),
    );
    const attestedAt = new Date(run.services.clock.now()).toISOString();
    this.#attestation = { lockfileDigest: flow.root.lockfileDigest, attestedAt };
  }

  of({ actionName }: Pick<BoundAttempt, "actionName">): Target {
    const target = this.#byAction.get(actionName);
    assert(target !== undefined, `no attested provider offers ${actionName}`);
    return target;
  }

  get isOpen(): boolean {
    return this.#targets.length > 0;
  }

  /** The provider that can show what the world looks like. */
  get observer(): Target | undefined {
    return this.#targets.find(({ provider }) => provider.manifest.channels.verify.length > 0);
  }

  get #main(): Target | undefined {
    return this.observer ?? this.#targets[0];
  }

  /** Asks a provider for something that may fail or hang without harm to the run. */
  async ask<T>(
    label: string,
    request: (signal: AbortSignal) => Promise<T>,
    timeoutMs = DEFAULT_TIMEOUT_MS,
  ): Promise<Evaluated<T>> {
    const deadlineAtMs = this.#run.services.clock.now() + timeoutMs;
    const ending = await attempt(this.#run, {
      effect: "read",
      label,
      deadlineAtMs,
      // A crash around one of these is no different from one around the next commit, so tests are not shown them.
      marksSend: true,
      execute: (abort) => request(abort.signal),
    });
    if (ending.ended === "returned") return { value: ending.value };
    return {
      fault: this.#run.secrets.redactText(describeError(ending.ended === "interrupted" ? ending.reason : ending.error)),
    };
  }

  /** Archives a verdict on its target, and returns what went wrong, if anything. */
  async writeBack({ status, summary, evidence }: Verdict, target = this.#main): Promise<string | undefined> {
    if (!target) return undefined;
    const verdict = {
      status,
      summary: summary.slice(0, WRITE_BACK.characters).toWellFormed(),
      evidence: evidence.slice(0, WRITE_BACK.assets),
    };
    return (await this.ask("The write-back", () => target.session.recordVerdict(verdict), WRITE_BACK.timeoutMs)).fault;
  }

  async cursor(): Promise<EventCursor | undefined> {
    const session = this.#main?.session;
    return session && (await this.ask("The cursor", () => session.currentCursor(), FORENSIC_TIMEOUT_MS)).value;
  }

  async health(session: ProviderSession): Promise<ProviderHealth> {
    const { value, fault } = await this.ask("The health check", () => session.health(), FORENSIC_TIMEOUT_MS);
    return value ? (this.#run.secrets.redact(value) as ProviderHealth) : { ok: false, degraded: fault };
  }

  async summary(lineage: string[]): Promise<ProviderStateSummary | undefined> {
    const session = this.#main?.session;
    if (!session) return undefined;
    const [eventCursor, health] = await Promise.all([this.cursor(), this.health(session)]);
    const sessionIds = new Set([...lineage.slice(-LINEAGE_KEPT), ...(eventCursor ? [eventCursor.sessionId] : [])]);
    return {
      sessionLineage: [...sessionIds].slice(-LINEAGE_KEPT),
      eventCursor,
      attestation: this.#attestation,
      health,
      deviceId: this.#deviceId,
      platform: session.attestation().device.platform,
    };
  }

  /** What the run did stands, however its sessions end. */
  async end(outcome: SessionEnd): Promise<void> {
    const ending = Promise.allSettled(this.#targets.splice(0).map(async ({ session }) => session.end(outcome)));
    if (!this.#run.halted) await this.ask("The end of the session", () => ending);
  }
}

function secretsOf({ root, subflows }: FlowBundle): string[] {
  const actions = [root, ...subflows]
    .flatMap(({ body }) => [...walkSteps(body)])
    .filter((step) => step.kind === "action");
  return [...new Set(actions.flatMap(slotsOf).flatMap(secretsIn))];
}

function slotsOf({ binding, reconcile }: ActionStep): BoundAttempt[] {
  return reconcile ? [...binding.attempts, reconcile.attempt] : binding.attempts;
}

export function secretsIn({ args }: BoundAttempt): string[] {
  return Object.values(args).flatMap(secretNames);
}

function memoryOf(run: OwnedRun, provider: string, refusals: Set<() => void>): ProviderMemory {
  const keyOf = (key: string): string => `provider/${JSON.stringify([run.id, provider, key])}`;
  const write = (key: string, value: Json | undefined): Promise<void> =>
    new Promise((resolve, reject) => {
      const refuse = (): void => reject(new Error(`Run ${run.id} has left this process.`));
      if (run.halted) return refuse();
      const text = value === undefined ? null : JSON.stringify(run.secrets.redact(value));
      run.stage({ records: [{ key: keyOf(key), value: text, runId: run.id }] });
      refusals.add(refuse);
      void run.durable().then(() => {
        refusals.delete(refuse);
        resolve();
      });
    });
  return {
    async get(key) {
      const record = await run.services.store.record(keyOf(key));
      return record && JSON.parse(record.value);
    },
    set: write,
    delete: (key) => write(key, undefined),
  };
}

/** For a run that ends with no session open, so that no provider gets to drop its cookies and the like. */
export async function forgetProviders(run: OwnedRun): Promise<void> {
  const records = await run.services.store.records(`provider/[${JSON.stringify(run.id)},`);
  run.stage({ records: records.map(({ key }) => ({ key, value: null })) });
}

function missingProvider({ root }: FlowBundle, name: string): KeelsonError {
  return new KeelsonError("unknown_provider", {
    message: `The flow ${root.flowId} needs the provider ${name}, which it was not given.`,
    hint: "Pass it in flow(compiled, { providers }), or with --provider on the command line.",
  });
}
