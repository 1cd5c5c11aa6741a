import { type Markup, markup } from "./markup.ts";
import type { FlowReport, StepReport } from "./model.ts";
import { stepText } from "./text.ts";
import { describeRun, describeTrouble, placeOf } from "./wording.ts";

type Ending = "failure" | "error" | "skipped" | undefined;
type Case = { name: string; durationMs: number; ending: Ending; type: string; message: string; detail: string };

/** Only a pass is green. What was not judged is skipped, and what could not be is an error. */
function endingOf(result: StepReport["result"] | FlowReport["result"]): Ending {
  if (result === "pass") return undefined;
  if (result === "fail") return "failure";
  return ["unverified", "skipped", "blocked"].includes(result) ? "skipped" : "error";
}

/** One test case for each step that acted or was judged, and one for the run as a whole. */
export function reportJUnit(report: FlowReport): string {
  const { flowId, runId, result, durationMs } = report;
  const whole: Case = {
    name: "(flow)",
    durationMs: 0,
    ending: endingOf(result),
    type: result,
    message: describeRun(report),
    detail: "",
  };
  const cases = [
    ...report.steps.filter((step) => step.result !== "done" && step.result !== "removed").map(stepCase),
    whole,
  ];
  const count = (ending: Ending): number => cases.filter((item) => item.ending === ending).length;
  const totals = markup`name="${flowId}" tests="${cases.length}" failures="${count("failure")}" errors="${count("error")}" time="${seconds(durationMs)}"`;
  return markup`<?xml version="1.0" encoding="UTF-8"?>
<testsuites ${totals}>
  <testsuite ${totals} skipped="${count("skipped")}" timestamp="${new Date(report.startedAtMs).toJSON()?.slice(0, 19)}">
    <properties>
      <property name="runId" value="${runId}"/>
      <property name="irHash" value="${report.irHash}"/>
    </properties>
${cases.map((item) => testCase(flowId, item))}  </testsuite>
</testsuites>`.markup;
}

function stepCase(step: StepReport): Case {
  const { durationMs, result } = step;
  const ending = endingOf(result);
  const detail = ending === "failure" || ending === "error" ? stepText(step) : "";
  return {
    name: placeOf(step),
    durationMs,
    ending,
    type: result,
    message: describeTrouble(step).join("; "),
    detail,
  };
}

function testCase(flowId: string, { name, durationMs, ending, type, message, detail }: Case): Markup {
  const head = markup`    <testcase classname="${flowId}" name="${name}" time="${seconds(durationMs)}"`;
  if (ending === undefined) return markup`${head}/>\n`;
  if (ending === "skipped") return markup`${head}><skipped message="${type}"/></testcase>\n`;
  return markup`${head}><${ending} type="${type}" message="${message || type}">${detail}</${ending}></testcase>\n`;
}

function seconds(ms: number): string {
  return (Math.max(0, ms) / 1000).toFixed(3);
}
