import { handled } from "../kernel/deferred.ts";
import { type Definition, isDefinition } from "../kernel/definition.ts";
import { type Duration, toMs } from "../kernel/duration.ts";
import type { Effect, Fate } from "../kernel/effect.ts";
import { compileSchema } from "../kernel/json-schema.ts";
import { checkLabels, checkName } from "../kernel/new-run.ts";
import { formatUuid } from "../kernel/random.ts";
import { formatTime } from "../log/agent/time.ts";
import { KeelsonError } from "../log/errors.ts";
import { refuseUnknownKeys } from "../log/settings.ts";
import { fromWire, toWire } from "../log/value-codec.ts";
import { check, type Schema, toJsonSchema } from "../tools/schema.ts";
import { type Call, type CallPolicy, tool as declareTool, type Tool } from "../tools/tool.ts";
import { outputOf, runChild } from "./child.ts";
import type { Runtime } from "./runtime.ts";
import { callForValue } from "./tool-call.ts";
import { now, patched, random } from "./values.ts";
import { ask, awaitSignal, sleepUntil } from "./waits.ts";

export interface StepOptions<Output> extends CallPolicy {
  /** Default: "write", which is never sent again on a guess. */
  effect?: Effect;
  reconcile?(call: Call): Fate<Output> | PromiseLike<Fate<Output>>;
}

export interface Question<Answer> {
  reason: string;
  /** An answer that does not fit is refused, and the question stays open. */
  schema?: Schema<unknown, Answer>;
  /** After this long the promise rejects with the code `timeout`. */
  timeout?: Duration;
}

type Labelled = { labels?: Record<string, string> };

/** All that a workflow may await. Whatever comes from here is recorded, and is the same in every replay. */
export interface BaseContext {
  readonly runId: string;
  call<Input, Output>(tool: Tool<Input, Output, unknown>, input: NoInfer<Input>): Promise<Awaited<Output>>;
  /** Runs a function once, and records its result. */
  step<Output>(
    name: string,
    run: (call: Call) => Output | PromiseLike<Output>,
    options?: StepOptions<NoInfer<Output>>,
  ): Promise<Output>;
  /** Parks the run until a person answers. */
  suspend<Answer = unknown>(question: Question<Answer>): Promise<Answer>;
  sleep(forOrUntil: Duration | Date): Promise<void>;
  /** The next signal of this name, which may have come before the wait. */
  signal<Value = unknown>(name: string, options?: { timeout?: Duration }): Promise<Value>;
  /** Runs any definition as a run of its own, and gives its output. */
  child<Input, Output>(
    definition: Definition<Input, Output>,
    input: NoInfer<Input>,
    options?: Labelled,
  ): Promise<Output>;
  now(): Date;
  /** 64 random bits. */
  random(): bigint;
  /** From 0 up to, but not including, 1. */
  randomFloat(): number;
  uuid(): string;
  /** True in new runs, and false in runs that had passed this point before the change. */
  patched(name: string): boolean;
}

export function createContext(runtime: Runtime): BaseContext {
  let patches: Map<string, boolean> | undefined;
  const after = (duration: Duration): number => runtime.view.services.clock.now() + toMs(duration);
  return {
    runId: runtime.view.id,
    call: (tool, input) => rejecting(() => callForValue(runtime, expectTool(tool as Tool), toWire(input))),
    step: (name, run, options) => rejecting(() => callForValue(runtime, stepAsTool(name, run, options), null)),
    suspend: (question) => durably(() => suspend(runtime, question)),
    sleep: (span) => durably(() => sleepUntil(runtime, span instanceof Date ? timeOf(span) : after(span))),
    signal: <Value>(name: string, options: { timeout?: Duration } = {}) =>
      durably(() => {
        checkName("the name of a signal", name);
        refuseUnknownKeys("invalid_option", "The second argument of ctx.signal", options, ["timeout"]);
        const untilMs = options.timeout === undefined ? undefined : after(options.timeout);
        return awaitSignal(runtime, name, untilMs).then((value) => fromWire(value) as Value);
      }),
    child: <Input, Output>(definition: Definition<Input, Output>, input: Input, options: Labelled = {}) =>
      durably(() => {
        refuseUnknownKeys("invalid_option", "The third argument of ctx.child", options, ["labels"]);
        checkLabels(options.labels ?? {});
        const ending = runChild(runtime, expectDefinition(definition), toWire(input), options);
        return ending.then((result) => outputOf(result) as Output);
      }),
    now: () => now(runtime),
    random: () => random(runtime),
    randomFloat: () => Number(random(runtime) >> 11n) / 2 ** 53,
    uuid: () => formatUuid(4, random(runtime), random(runtime)),
    patched(name) {
      patches ??= new Map();
      return patched(runtime, patches, name);
    },
  };
}

/** A mistake in the arguments comes as a rejection, like any other failure. */
function rejecting<Value>(begin: () => Promise<Value>): Promise<Value> {
  try {
    return begin();
  } catch (error) {
    return handled(Promise.reject(error));
  }
}

function durably<Value>(begin: () => Promise<Value>): Promise<Value> {
  return handled(rejecting(begin));
}

function timeOf(date: Date): number {
  const atMs = date.getTime();
  if (date.getUTCFullYear() <= 9999) return Math.max(atMs, 0);
  throw new KeelsonError("invalid_duration", {
    message: `ctx.sleep cannot wait until ${date}.`,
    hint: "Give a valid date before the year 10000, or a duration.",
  });
}

function stepAsTool<Output>(name: string, run: (call: Call) => unknown, options?: StepOptions<Output>): Tool {
  const isPlain = options === undefined && typeof name === "string" && name.trim() !== "" && typeof run === "function";
  if (isPlain) return { name, effect: "write", execute: (_input, call) => run(call) };
  const { reconcile, ...policy } = options ?? {};
  return declareTool({
    ...policy,
    name,
    execute: typeof run === "function" ? (_input, call) => run(call) : run,
    reconcile: reconcile && ((_input, call) => reconcile(call)),
  });
}

/** The stored JSON Schema turns most bad answers away. One that only the full schema refuses is asked for again. */
async function suspend<Answer>(runtime: Runtime, question: Question<Answer>): Promise<Answer> {
  refuseUnknownKeys("invalid_option", "The argument of ctx.suspend", question, ["reason", "schema", "timeout"]);
  const { reason = "", schema, timeout } = question;
  const input_schema = toJsonSchema(schema);
  if (runtime.peek() === undefined && schema !== undefined) compileSchema(input_schema);
  const expires_at = timeout === undefined ? undefined : formatTime(runtime.view.services.clock.now() + toMs(timeout));
  for (let asking = String(reason); ; ) {
    const { input } = await ask(runtime, { kind: "Suspended", payload: { reason: asking, input_schema, expires_at } });
    const checked = await check(schema, fromWire(input));
    if (!checked.violations) return checked.value;
    asking = `${reason} (The last answer did not fit: ${checked.violations.join("; ")}.)`;
  }
}

function expectTool(tool: Tool): Tool {
  if (typeof tool?.execute === "function" && tool.name && tool.effect) return tool;
  throw new KeelsonError("invalid_tool", {
    message: "The first argument of ctx.call is not a tool.",
    hint: "Declare one with tool({ name, effect, execute }), or use ctx.step(name, fn) or ctx.child(definition, input).",
  });
}

export function expectDefinition<Given>(definition: Given): Given & Definition {
  if (isDefinition(definition)) return definition;
  throw new KeelsonError("invalid_definition", {
    message: "That is not a definition.",
    hint: "Pass what workflow(), agent(), graph() or flow() returned.",
  });
}
