import type { Abort } from "../kernel/attempt.ts";
import type { OwnedRun } from "../kernel/owned-run.ts";
import type { Call } from "../tools/tool.ts";

/** What a tool is told about one attempt. */
export class CallHandle implements Call {
  // An own property survives `{ ...call }`. A getter made anew for each call would keep it alive until a full collection.
  private static readonly lazySignal: PropertyDescriptor = {
    enumerable: true,
    get(this: CallHandle): AbortSignal {
      return this.#abort.signal;
    },
  };

  readonly id: string;
  readonly idempotencyKey: string;
  readonly runId: string;
  readonly attempt: number;
  readonly secret: Call["secret"];
  declare readonly signal: AbortSignal;
  readonly #abort: Abort;

  constructor(run: Pick<OwnedRun, "id" | "secrets">, place: number, key: string | null, attempt: number, abort: Abort) {
    this.id = `${run.id}:${place}`;
    this.idempotencyKey = key ?? this.id;
    this.runId = run.id;
    this.attempt = attempt;
    this.secret = (name) => run.secrets.resolve(name);
    this.#abort = abort;
    Object.defineProperty(this, "signal", CallHandle.lazySignal);
  }
}
