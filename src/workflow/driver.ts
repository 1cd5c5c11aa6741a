import type { Driver } from "../kernel/definition.ts";
import type { OwnedRun } from "../kernel/owned-run.ts";
import type { Preview } from "../kernel/preview.ts";
import type { RunView } from "../kernel/run-view.ts";
import { type AgentEvent, isHeadEvent } from "../log/agent/events.ts";
import { assert, describeError, KeelsonError } from "../log/errors.ts";
import { fromWire, toWire } from "../log/value-codec.ts";
import { check, type Schema, toJsonSchema } from "../tools/schema.ts";
import { encodeThrown } from "./call.ts";
import { compatible, stranded } from "./preview.ts";
import { type Conclusion, Runtime } from "./runtime.ts";
import { agentVocabulary } from "./vocabulary.ts";

/** A kind of definition that is a function over the agent log. */
export interface Program<Prepared = undefined> extends Pick<Driver, "key" | "hash" | "documents" | "children"> {
  name: string;
  head: "RunStarted" | "GraphRunStarted";
  inputSchema?: Schema | undefined;
  /** Loads what the body needs, before any replay. A throw blocks the run instead of failing it. */
  prepare?(run: RunView<AgentEvent>): Promise<Prepared>;
  /** What it returns completes the run, and what it throws fails it. */
  body(runtime: Runtime, input: unknown, prepared: Prepared): unknown;
}

export function replayingDriver<Prepared = undefined>(program: Program<Prepared>): Driver<AgentEvent> {
  const { key, hash, documents, children } = program;
  return {
    vocabulary: agentVocabulary,
    key,
    hash,
    documents,
    children,
    inputSchema: () => toJsonSchema(program.inputSchema),
    begin({ input, labels: given }) {
      // An async schema has its say when the run starts.
      if (program.inputSchema) void Promise.resolve(parseInput(program, fromWire(input))).catch(() => {});
      const labels = Object.keys(given).length > 0 ? given : undefined;
      return program.head === "RunStarted"
        ? { kind: "RunStarted", payload: { agent_def_hash: hash, input, labels } }
        : { kind: "GraphRunStarted", payload: { graph_hash: hash, input, labels } };
    },
    drive: (run) => drive(program, run),
    async preview(run) {
      const conclusion = await execute(program, new Runtime(run));
      assert(conclusion.type !== "exited", "a preview ran past the log");
      return report(run, conclusion);
    },
  };
}

async function drive<Prepared>(program: Program<Prepared>, run: OwnedRun<AgentEvent>): Promise<void> {
  const runtime = new Runtime(run, run);
  const conclusion = await execute(program, runtime);
  if (conclusion.type === "exited") return run.finish([endOf(runtime, conclusion)]);
  const { steps: _steps, ...preview } = await report(run, conclusion);
  throw new KeelsonError("divergence", {
    message: `The code no longer matches the run's log. ${preview.summary}`,
    hint: "Nothing was changed. Restore the code, guard the change with ctx.patched(name), or fork the run.",
    details: { ...preview, ...preview.divergence },
  });
}

function execute<Prepared>(program: Program<Prepared>, runtime: Runtime): Promise<Conclusion> {
  const head = runtime.view.history[0]?.event;
  assert(head && isHeadEvent(head), "a log has no head");
  const given = fromWire(head.payload.input);
  if (!program.prepare && !program.inputSchema)
    return runtime.execute(() => program.body(runtime, given, undefined as Prepared));
  return prepareBody(program, runtime, given).then((body) => runtime.execute(body));
}

async function prepareBody<Prepared>(
  program: Program<Prepared>,
  runtime: Runtime,
  given: unknown,
): Promise<() => unknown> {
  const prepared = (await program.prepare?.(runtime.view)) as Prepared;
  try {
    const input = await parseInput(program, given);
    return () => program.body(runtime, input, prepared);
  } catch (error) {
    return () => Promise.reject(error);
  }
}

function parseInput<Prepared>({ name, inputSchema }: Program<Prepared>, input: unknown): unknown {
  const accept = (checked: Awaited<ReturnType<typeof check>>): unknown => {
    if (!checked.violations) return checked.value;
    throw new KeelsonError("invalid_input", {
      message: `The input of ${name} does not fit: ${checked.violations.join("; ")}.`,
      hint: "Correct the input and start it again.",
      details: { violations: checked.violations },
    });
  };
  const checked = check(inputSchema, input);
  return checked instanceof Promise ? checked.then(accept) : accept(checked);
}

async function report(run: RunView<AgentEvent>, conclusion: Exclude<Conclusion, { type: "exited" }>): Promise<Preview> {
  return conclusion.type === "diverged" ? stranded(run, conclusion.divergence) : compatible(run, conclusion.next);
}

function endOf(runtime: Runtime, { exit, cancel }: Extract<Conclusion, { type: "exited" }>): AgentEvent {
  if (cancel) return { kind: "RunCancelled", payload: { reason: cancel.reason } };
  const failed = (error: unknown): AgentEvent => {
    const cause = encodeThrown(runtime, error);
    return { kind: "RunFailed", payload: { error: describeError(fromWire(cause)), cause } };
  };
  if ("error" in exit) return failed(exit.error);
  try {
    return { kind: "RunCompleted", payload: { output: runtime.run.secrets.redact(toWire(exit.value)) } };
  } catch (error) {
    return failed(error);
  }
}
