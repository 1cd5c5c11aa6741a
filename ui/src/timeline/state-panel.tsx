import type { ReactNode } from "react";
import { Badge } from "../parts/badge.tsx";
import { Facts, ValueSection } from "../parts/section.tsx";
import type { ViewProps } from "../run/view.ts";

/** What the log folds to at the scrubber's position. */
export function StatePanel({ at, moment }: ViewProps): ReactNode {
  return (
    <>
      <div className="side-head">
        <h2>State after event {at}</h2>
        <Badge {...moment.look} />
      </div>
      <Facts facts={moment.facts} />
      {Object.entries(moment.values).map(([title, value]) => (
        <ValueSection key={title} title={title} value={value} />
      ))}
    </>
  );
}
