import { isJsonObject } from "../log/json/value.ts";
import type { BranchNode } from "./document.ts";
import { holds, parseExpression } from "./expression.ts";
import { nodeFailure } from "./failure.ts";

const LONGEST_REPLY = 200;

/** An expression can reach a number, text or list only through a field, so it gets the last name of `on`. */
export function firstTrueCase({ on, cases }: BranchNode, place: string, subject: unknown): string {
  const name = on?.split(".").at(-1)?.replace(/^\$/, "");
  const fields = name === undefined || isJsonObject(subject) ? subject : { value: subject, [name]: subject };
  const fired = cases.find(({ when }) => when.kind === "expression" && holds(parseExpression(when.value), fields));
  if (fired) return fired.name;
  throw nodeFailure("NoBranchCaseMatched", place, `none of its cases holds (${namesOf(cases)})`);
}

export function caseNamed({ cases }: BranchNode, place: string, reply: unknown): string {
  const said = String(reply).trim();
  if (cases.some(({ name }) => name === said)) return said;
  const problem = `the agent replied ${JSON.stringify(said.slice(0, LONGEST_REPLY))}, which is not a case`;
  throw nodeFailure("BranchDecisionUnmatched", place, `${problem} (${namesOf(cases)})`);
}

function namesOf(cases: BranchNode["cases"]): string {
  return cases.map(({ name }) => name).join(", ");
}
