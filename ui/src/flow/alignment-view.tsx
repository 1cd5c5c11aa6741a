import type { ReactNode } from "react";
import type { AlignmentClass, AlignmentReport, FlowEvent } from "../../../src/log/flow/events.ts";
import { instanceOf } from "../../../src/log/flow/run-path.ts";
import { api } from "../api/client.ts";
import { useQuery } from "../api/use-query.ts";
import { placeOf } from "../format.ts";
import { Icon } from "../parts/icon.tsx";
import { Empty } from "../parts/states.tsx";
import { Time } from "../parts/time.tsx";
import type { ViewProps } from "../run/view.ts";
import { EditPreview } from "./edit-preview.tsx";
import { FateTable } from "./fate-table.tsx";

const FATES = {
  reusable: "kept",
  judgeDirty: "rejudged",
  effectDirty: "rerun",
  new: "new",
  orphaned: "dropped",
} as const satisfies Record<AlignmentClass, string>;

/** What each edit did to the steps that had already run, and what the edit that is loaded now would do. */
export function AlignmentView({ run, log, at }: ViewProps): ReactNode {
  const loaded = useQuery("definitions", () => api().definitions()).data;
  const edit = run.imported ? undefined : loaded?.findLast(({ kind, name }) => kind === "flow" && name === run.name);
  const isEdited = edit !== undefined && edit.hash !== run.definition;
  const resumes = (log.events.slice(0, at + 1) as FlowEvent[]).flatMap(({ payload, atMs }, position) =>
    payload.type === "runResumed" && changesAnything(payload.alignmentReport)
      ? [{ position, atMs, report: payload.alignmentReport }]
      : [],
  );
  if (resumes.length === 0 && !isEdited) {
    return (
      <Empty icon="flow" title="This run has not been carried on with an edit">
        <p>
          After <code>keelson resume ID FILE</code>, this shows which steps were kept, judged again or run again.
        </p>
      </Empty>
    );
  }
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it
    <section className="alignment" aria-label="Alignment" tabIndex={0}>
      {isEdited && <EditPreview run={run} hash={edit.hash} />}
      {resumes.toReversed().map(({ position, atMs, report: { entries, resumePoint, requiresConfirmation } }) => (
        <div key={position}>
          <h2>
            Carried on at event {position}, <Time atMs={atMs} />
          </h2>
          <p className="muted">
            {resumePoint ? (
              <>
                It went on from <code>{placeOf(instanceOf(resumePoint))}</code>.
              </>
            ) : (
              "No step had to run."
            )}
          </p>
          {requiresConfirmation.map(({ runPath, cause, reason }) => (
            <div key={instanceOf(runPath) + cause} className="notice tone-warn">
              <Icon name="alert" />
              <div>
                <code>{instanceOf(runPath)}</code> needed consent: {reason}
              </div>
            </div>
          ))}
          <FateTable
            steps={entries.map((entry) => ({
              place: placeOf(instanceOf(entry.runPath)),
              fate: FATES[entry.class],
              reason: entry.reason,
            }))}
          />
        </div>
      ))}
    </section>
  );
}

/** A run also resumes after each answer and each crash, with nothing to align. */
function changesAnything({ entries }: AlignmentReport): boolean {
  return entries.some((entry) => entry.class !== "reusable" && entry.class !== "new");
}
