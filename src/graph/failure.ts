import { KeelsonError } from "../log/errors.ts";

type FailureCode =
  | "MapOverNotAList"
  | "MapIterationFailed"
  | "NoBranchCaseMatched"
  | "BranchDecisionUnmatched"
  | "FoldNoComparableCandidate"
  | "FoldBoundExceeded"
  | "ReferenceNotFound"
  | "ToolFailed"
  | "AgentFailed";

/** What ends a graph run as failed. The code leads the message, because that text is what RunFailed records. */
export function nodeFailure(code: FailureCode, node: string, problem: string, cause?: unknown): KeelsonError {
  return new KeelsonError(code, {
    message: `${code} at node "${node}": ${problem}`,
    hint: "Remove the cause, then go on from there: keelson fork ID.",
    details: { node },
    cause,
  });
}

/** Names the node in whatever its work throws. */
export async function blaming(
  code: "ToolFailed" | "AgentFailed",
  node: string,
  work: () => Promise<unknown>,
): Promise<unknown> {
  try {
    return await work();
  } catch (error) {
    throw nodeFailure(code, node, `its ${code === "ToolFailed" ? "call" : "agent"} failed`, error);
  }
}
