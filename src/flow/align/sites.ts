import type { RunPath } from "../../log/flow/events.ts";
import { instanceOf } from "../../log/flow/run-path.ts";
import type { FlowBundle, Step } from "../ir.ts";
import { calleeOf, childSteps } from "../ir-walk.ts";
import { rootPath, siteOf, stepFrame } from "../run/span.ts";

/** A step at one place in the text of a flow and its callees, whatever rounds it runs in. */
export interface Site {
  name: string;
  path: RunPath;
  step: Step;
}

export function stepsInside(flow: FlowBundle, step: Step): Step[] {
  return step.kind === "call" ? calleeOf(flow, step.flowRef).body : childSteps(step);
}

/** The steps and all that is inside them, in source order. */
export function* sitesOf(flow: FlowBundle, steps: Step[], parent: RunPath): Generator<Site> {
  for (const step of steps) {
    const path = [...parent, stepFrame(step)];
    yield { name: siteOf(instanceOf(path)), path, step };
    yield* sitesOf(flow, stepsInside(flow, step), path);
  }
}

export function stepsBySite(flow: FlowBundle): Map<string, Step> {
  return new Map([...sitesOf(flow, flow.root.body, rootPath(flow.root))].map(({ name, step }) => [name, step]));
}
