import type { ReactNode } from "react";
import type { StepReport } from "../../../src/flow/report/model.ts";
import { describeAnswer, describeCaveats, describeHandler, describeTry } from "../../../src/flow/report/wording.ts";
import type { AssertionOutcomeRecord, FlowEvent } from "../../../src/log/flow/events.ts";
import { placeOf } from "../format.ts";
import { Badge, Glyph, RESULT_LOOKS } from "../parts/badge.tsx";
import { LongText } from "../parts/long-text.tsx";
import { Facts, Section, ValueSection } from "../parts/section.tsx";
import { EvidenceList } from "./evidence.tsx";
import { Screenshots } from "./screenshots.tsx";

export function StepDetail({ step, events }: { step: StepReport; events: FlowEvent[] }): ReactNode {
  const facts = {
    Verdict:
      step.verdict?.summary ?? (step.result === "unverified" && "None: the step acted, and it has no assertion."),
    Source: step.source && <code>{step.source}</code>,
    Notes: describeCaveats(step).join(", "),
    Handlers: step.handlers.map(describeHandler).join(", "),
  };
  return (
    <>
      <div className="side-head">
        <h2>{placeOf(step.instance)}</h2>
        <Badge {...RESULT_LOOKS[step.result]} />
      </div>
      <Facts facts={facts} />
      <Checks title="Preflight" outcomes={step.preflight} />
      <Checks title="Assertions" outcomes={step.assertions} />
      <Screenshots step={step} events={events} />
      {step.questions.map((question) => (
        <Section key={question.requestId} title="Question">
          <Facts facts={{ Asked: question.prompt, Answer: describeAnswer(question) }} />
        </Section>
      ))}
      {step.tries.map((tried) => (
        <ValueSection key={tried.callId} title={describeTry(tried)} value={tried.args} />
      ))}
      {step.tries.length === 0 && <ValueSection title="Inputs" value={step.inputs ?? undefined} />}
      <ValueSection title="Output" value={step.output ?? undefined} />
      <EvidenceList step={step} />
    </>
  );
}

function Checks({ title, outcomes }: { title: string; outcomes: AssertionOutcomeRecord[] }): ReactNode {
  if (outcomes.length === 0) return null;
  return (
    <Section title={title}>
      <ul className="checks">
        {outcomes.map(({ assertId, result, channel, reason }) => (
          <li key={assertId}>
            <Glyph {...RESULT_LOOKS[result]} />
            <div>
              <strong>{assertId}</strong> {channel && <small>via {channel}</small>}
              <p className="muted">
                <LongText text={reason} />
              </p>
            </div>
          </li>
        ))}
      </ul>
    </Section>
  );
}
