import { type ReactNode, useMemo } from "react";
import type { FlowBundle } from "../../../src/flow/ir.ts";
import { reportFrom } from "../../../src/flow/report/build.ts";
import type { StepReport, StepResult } from "../../../src/flow/report/model.ts";
import { describeCaveats, describeDuration, needsAttention, tallies } from "../../../src/flow/report/wording.ts";
import type { FlowEvent } from "../../../src/log/flow/events.ts";
import { Badge, Glyph, RESULT_LOOKS } from "../parts/badge.tsx";
import { Indent, LongList } from "../parts/long-list.tsx";
import { Split } from "../parts/split.tsx";
import { Empty } from "../parts/states.tsx";
import { setParams } from "../route.ts";
import type { ViewProps } from "../run/view.ts";
import { StepDetail } from "./step-detail.tsx";

export function StepsView({ log, definition, at, moment, params }: ViewProps): ReactNode {
  const events = useMemo(() => log.events.slice(0, at + 1) as FlowEvent[], [log, at]);
  const report = useMemo(
    () => reportFrom(moment.checkpoint, events, (definition.data ?? undefined) as FlowBundle | undefined),
    [moment, events, definition.data],
  );
  const { steps } = report;
  const named = steps.findIndex(({ instance }) => instance === params.get("step"));
  const index = named >= 0 ? named : mostTelling(steps);
  const step = steps[index];
  if (step === undefined) return <Empty icon="flow" title="No step has begun at this point" />;
  return (
    <Split label="Step" wideSide side={<StepDetail key={step.instance} step={step} events={events} />}>
      <div className="list-head">
        {tallies(report).map(([result, amount]) => (
          <Badge key={result} {...RESULT_LOOKS[result as StepResult]} label={`${amount} ${result}`} />
        ))}
      </div>
      <LongList
        label="Steps"
        length={steps.length}
        selected={index}
        onSelect={(chosen) => setParams({ step: steps[chosen]?.instance })}
      >
        {(shown) => <StepLine step={steps[shown] as StepReport} />}
      </LongList>
    </Split>
  );
}

/** The innermost step that went wrong or waits, or else the latest. */
function mostTelling(steps: StepReport[]): number {
  const troubled = steps.findLastIndex(needsAttention);
  return troubled >= 0 ? troubled : steps.length - 1;
}

function StepLine({ step }: { step: StepReport }): ReactNode {
  return (
    <div className="line">
      <Indent depth={step.depth} />
      <Glyph {...RESULT_LOOKS[step.result]} />
      <strong>{step.label}</strong>
      <span className="line-summary">
        {[step.tries.at(-1)?.actionName, ...describeCaveats(step)].filter(Boolean).join(" · ")}
      </span>
      <span className="line-duration">{describeDuration(step.durationMs)}</span>
    </div>
  );
}
