import type { RunPath } from "../../log/flow/events.ts";
import type { JsonObject } from "../../log/json/value.ts";
import type { FlowIR } from "../ir.ts";
import type { FlowLog } from "./log.ts";
import { FlowScope, type Place } from "./scope.ts";
import type { Frame, Span } from "./span.ts";
import type { Task } from "./task.ts";

interface Entry {
  path: RunPath;
  callee: FlowIR;
  inputs: JsonObject;
  /** The frame, when the log has it already. */
  open: Frame | undefined;
  callStepId?: string;
}

/** Pushes a callee's frame, or moves an open one to the callee as it now is. */
export function enterFrame({ segment, scope: caller, path: hostPath }: Task, entry: Entry): Place {
  const { path, callee, open, callStepId } = entry;
  const { flowId, irHash } = callee;
  const scope = new FlowScope(callee, entry.inputs, caller.env);
  const inputsSnapshot = open ? entry.inputs : scope.params;
  const frame = { flowId, irHash, callStepId, inputsSnapshot, vars: {}, iterStack: [], nextIndex: 0 };
  if (!open) segment.log.append(path, { type: "callFramePushed", frame });
  else if (open.irHash !== irHash) segment.log.append(hostPath, { type: "callFramePushed", frame, rebase: true });
  return { scope, path };
}

/** Ends the open steps as aborted, with their frames, innermost first, up to the first one that is kept. */
export function closeOpenSteps(log: FlowLog, keeps: (span: Span) => boolean = () => false): void {
  const { open, frames } = log.progress;
  for (let span = open.at(-1); span && !keeps(span); span = open.at(-1)) {
    const top = frames.at(-1);
    if (top?.host === span) log.append(top.frame.path, { type: "callFramePopped" });
    log.append(span.path, { type: "stepExited", state: "aborted" });
  }
}
