import { type Duration, toMs } from "../kernel/duration.ts";
import type { Effect, Fate, RetryPolicy } from "../kernel/effect.ts";
import { KeelsonError } from "../log/errors.ts";
import { refuseUnknownKeys } from "../log/settings.ts";
import type { Schema } from "./schema.ts";

/** What a tool or step knows about the call it serves. */
export interface Call {
  /** Names this call in this run, on every attempt. Send it with a write so that `reconcile` can find it. */
  readonly id: string;
  /** The declared cross-run key if there is one; else a key that is the same on every attempt of this call. */
  readonly idempotencyKey: string;
  readonly runId: string;
  /** Counts from 1. */
  readonly attempt: number;
  /** Fires on timeout, on cancel and when this process gives up the run. */
  readonly signal: AbortSignal;
  /** Resolves a secret now. Its value is removed from whatever the call returns or throws. */
  secret(name: string): Promise<string>;
}

/** How a call is attempted. Tools and steps share these settings. */
export interface CallPolicy {
  /** The deadline of one attempt. Default: 60 s. */
  timeout?: Duration;
  retry?: RetryPolicy;
  /** How long after an attempt's deadline a probe's "neverDispatched" is believed. Default: 30 s. */
  reconcileAfter?: Duration;
}

export interface Tool<Input = unknown, Output = unknown, Parsed = Input> extends CallPolicy {
  readonly name: string;
  readonly description?: string;
  /** What a crash does to a call in flight: a read or idempotent call runs again, a write is in doubt. */
  readonly effect: Effect;
  readonly inputSchema?: Schema<Input, Parsed>;
  /** Describes the output to graphs and locks. */
  readonly outputSchema?: Schema;
  /** A dotted path into the input. Calls with the same value there run once across all runs. */
  readonly idempotencyKey?: string;
  /** Whether a person must approve a call first. A predicate must depend on the input alone. */
  readonly approval?: boolean | Predicate<Parsed>;
  execute(input: Parsed, call: Call): Output | PromiseLike<Output>;
  /** A read-only probe that finds out what became of a write in doubt. */
  reconcile?(input: Parsed, call: Call): Fate<NoInfer<Output>> | PromiseLike<Fate<NoInfer<Output>>>;
}

// Declared as a method, so that a tool with a typed input still fits a list of tools.
type Predicate<Input> = { test(input: Input): boolean }["test"];

/** TypeScript widens the literals that `execute` returns before it compares them with an enum in the output schema. */
type Widened<Type> = Type extends string
  ? string
  : Type extends number
    ? number
    : Type extends boolean
      ? boolean
      : Type extends Record<string, unknown> | unknown[]
        ? { readonly [Key in keyof Type]: Widened<Type[Key]> }
        : Type;

const SETTINGS = [
  ...["name", "description", "effect", "inputSchema", "outputSchema", "idempotencyKey", "approval"],
  ...["execute", "reconcile", "timeout", "retry", "reconcileAfter"],
];
const EFFECTS: readonly unknown[] = ["read", "idempotent", "write"];

/**
 * Declares a tool. With no `effect` it is a write.
 *
 * @example
 * const refund = tool({ name: "refund", effect: "write", execute: (order: string, call) => bank.refund(order, call.id) });
 */
export function tool<Parsed, Output extends Widened<Declared>, Input = Parsed, Declared = unknown>(
  options: Omit<Tool<Input, Output, Parsed>, "effect" | "outputSchema"> & {
    effect?: Effect;
    outputSchema?: Schema<Declared, unknown>;
  },
): Tool<Input, Output, Parsed> {
  refuseUnknownKeys("invalid_tool", `The tool or step ${JSON.stringify(options?.name)}`, options, SETTINGS);
  const declared = { ...options, effect: options.effect ?? "write" };
  const fault = findFault(declared);
  checkPolicy(declared);
  if (fault === undefined) return declared;
  throw new KeelsonError("invalid_tool", {
    message: `Tool ${JSON.stringify(options.name)} ${fault}.`,
    hint: 'Declare it as tool({ name: "refund", effect: "write", execute: (input, call) => … }).',
  });
}

/** A bad duration must be found now, and not in the middle of a retry. */
export function checkPolicy({ name, timeout, reconcileAfter, retry }: Pick<Tool, "name" | keyof CallPolicy>): void {
  if (retry !== undefined) {
    refuseUnknownKeys("invalid_tool", `The retry of "${name}"`, retry, ["attempts", "backoff", "factor", "maxBackoff"]);
  }
  if (![retry?.attempts ?? 1, retry?.factor ?? 1].every((number) => typeof number === "number" && number >= 1)) {
    throw new KeelsonError("invalid_tool", {
      message: `The retry of "${name}" has attempts or a factor that is not a number of 1 or more.`,
      hint: "For no retry, write { attempts: 1 }.",
    });
  }
  for (const duration of [timeout, reconcileAfter, retry?.backoff, retry?.maxBackoff]) {
    if (duration !== undefined) toMs(duration);
  }
}

function findFault({ name, effect, execute, idempotencyKey }: Tool): string | undefined {
  if (typeof name !== "string" || name.trim() === "") return "needs a name";
  if (!EFFECTS.includes(effect)) return `has the effect "${effect}", which is not "read", "idempotent" or "write"`;
  if (typeof execute !== "function") return "needs an execute function";
  if (idempotencyKey !== undefined && (typeof idempotencyKey !== "string" || idempotencyKey.split(".").includes("")))
    return 'needs a dotted path into its input as idempotencyKey, such as "order.id"';
  return undefined;
}
