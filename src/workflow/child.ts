import { childIdAt, startChild } from "../kernel/children.ts";
import type { Definition } from "../kernel/definition.ts";
import { hashInput } from "../kernel/new-run.ts";
import type { RunResult } from "../kernel/vocabulary.ts";
import type { EventOf } from "../log/agent/events.ts";
import { KeelsonError } from "../log/errors.ts";
import type { Json, JsonObject } from "../log/json/value.ts";
import { fromWire } from "../log/value-codec.ts";
import type { Behaviour, Operation } from "./operation.ts";
import type { Runtime } from "./runtime.ts";

export interface ChildOptions {
  labels?: Record<string, string>;
  /** Laid over the settings that the child inherits. */
  settings?: JsonObject;
  toolCallId?: string;
}

export type ChildResult = RunResult & { runId: string };

/** Runs a definition as a child and gives how it ended. It throws at once for input that does not fit. */
export function runChild(
  runtime: Runtime,
  definition: Definition,
  input: Json,
  { labels = {}, settings, toolCallId }: ChildOptions = {},
): Promise<ChildResult> {
  const place = runtime.nextPlace();
  const id = childIdAt(runtime.view, place);
  definition.driver.begin({ runId: id, input, labels });
  runtime.view.services.registry.learn(definition);
  const started = { child_run: id, definition: definition.driver.key, input_hash: hashInput(input) };
  return runtime.operate<ChildResult>(
    () => ({ kind: "ChildStarted", payload: { ...started, tool_call_id: toolCallId } }),
    (operation) => {
      if (operation.isNew) startChild(runtime.run, definition, { id, place, input, labels, settings });
      else {
        const { met, services } = runtime.view;
        const childId = (operation.entry.event as EventOf<"ChildStarted">).payload.child_run;
        if (runtime.isOwned) {
          services.registry.bind(childId, definition);
          operation.onClose(() => services.registry.unbind(childId));
        } else met.children.set(childId, definition);
      }
      return childBehaviour(runtime, operation);
    },
  );
}

/** Waits for a child that has been started, which needs nothing of its definition. */
export function childBehaviour(runtime: Runtime, operation: Operation<ChildResult>): Behaviour {
  const { event, position: seq } = operation.entry;
  const runId = (event as EventOf<"ChildStarted">).payload.child_run;
  const cancel = (): void =>
    runtime.run.send(runId, { type: "cancel", reason: "its parent was cancelled or has ended" });
  return {
    kind: "work",
    interrupt: cancel,
    activate() {
      if (operation.interrupted) cancel();
      runtime.post.expect(runId, (mail) =>
        runtime.deliver(() => {
          runtime.run.consume(mail);
          return mail.type === "child"
            ? { kind: "ChildEnded", payload: { seq, result: resultToJson(mail.result) } }
            : undefined;
        }),
      );
    },
    settle: (ended) => operation.resolve({ ...resultFromJson((ended as EventOf<"ChildEnded">).payload.result), runId }),
  };
}

export function resultToJson({ status, output, error, verdict }: RunResult): Json {
  return {
    status,
    ...(output !== undefined && { output }),
    ...(error !== undefined && { error }),
    ...(verdict && { verdict }),
  };
}

export function resultFromJson(json: Json | undefined): RunResult {
  return json as unknown as RunResult;
}

/** A flow that ends with the verdict fail or unknown has not succeeded. */
export function hasSucceeded({ status, verdict = "pass" }: RunResult): boolean {
  return status === "completed" && verdict === "pass";
}

/** A run's output, or the error that says why it has none. */
export function outputOf(result: ChildResult): unknown {
  const { runId, status, verdict, output, error } = result;
  const value = output === undefined ? undefined : fromWire(output);
  if (hasSucceeded(result)) return value;
  if (verdict !== undefined && verdict !== "pass") {
    throw new KeelsonError(`verdict_${verdict}`, {
      message: `Run ${runId} ended with the verdict ${verdict}.`,
      hint: `See its evidence: keelson report ${runId}`,
      details: { runId, verdict, output: value },
    });
  }
  if (status === "failed" && error !== undefined) throw fromWire(error);
  throw new KeelsonError(`run_${status}`, {
    message: `Run ${runId} ${status === "failed" ? "failed" : `was ${status}`}.`,
    hint: `See what happened: keelson history ${runId}`,
    details: { runId },
  });
}
