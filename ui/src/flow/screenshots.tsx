import { type ReactNode, useState } from "react";
import type { StepReport } from "../../../src/flow/report/model.ts";
import type { EvidenceRef, FlowEvent } from "../../../src/log/flow/events.ts";
import { instanceOf } from "../../../src/log/flow/run-path.ts";
import { inWords, placeOf } from "../format.ts";
import { Dialog } from "../parts/dialog.tsx";
import { Section } from "../parts/section.tsx";
import { Picture } from "./evidence.tsx";

type Shot = { when: "Before" | "After"; evidence: EvidenceRef; note?: string };

export function Screenshots({ step, events }: { step: StepReport; events: FlowEvent[] }): ReactNode {
  const [openAt, setOpenAt] = useState<Shot["when"]>();
  const shots = shotsOf(step, events);
  const open = shots.find(({ when }) => when === openAt);
  const omission = step.observations.at(-1)?.screenshotOmission;
  if (shots.length === 0)
    return omission && <p className="muted">No screenshot was kept: {inWords(omission).toLowerCase()}.</p>;
  return (
    <Section title="Screenshots">
      <div className="shots">
        {shots.map(({ when, evidence, note }) => (
          <figure key={when}>
            <button type="button" onClick={() => setOpenAt(when)}>
              <Picture key={evidence.sha256} evidence={evidence} alt={`${when} ${step.stepId}`} />
            </button>
            <figcaption>
              <strong>{when}</strong> {note}
            </figcaption>
          </figure>
        ))}
      </div>
      {open && (
        <Dialog title={`${open.when} ${step.stepId}`} wide onClose={() => setOpenAt(undefined)}>
          <div className="segments">
            {shots.map(({ when }) => (
              <button key={when} type="button" aria-pressed={when === openAt} onClick={() => setOpenAt(when)}>
                {when}
              </button>
            ))}
          </div>
          <Picture evidence={open.evidence} alt={`${open.when} ${step.stepId}, in full size`} />
          <code className="muted">sha256:{open.evidence.sha256}</code>
        </Dialog>
      )}
    </Section>
  );
}

/** Few providers look before they act, so "before" is the screenshot that the log has last, and says whose it is. */
function shotsOf(step: StepReport, events: FlowEvent[]): Shot[] {
  const taken = events.flatMap(({ runPath, payload }) =>
    payload.type === "observationRecorded" && payload.observation.screenshot
      ? [{ runPath, evidence: payload.observation.screenshot }]
      : [],
  );
  const after = step.observations.at(-1)?.screenshot;
  if (after === undefined) return [];
  const before = taken[taken.findIndex(({ evidence }) => evidence === after) - 1];
  if (before === undefined) return [{ when: "After", evidence: after }];
  const owner = instanceOf(before.runPath);
  const note = owner === step.instance ? undefined : `as ${placeOf(owner)} left it`;
  return [
    { when: "Before", evidence: before.evidence, note },
    { when: "After", evidence: after, note: after.sha256 === before.evidence.sha256 ? "no visible change" : undefined },
  ];
}
