import type { ReactNode } from "react";
import type { StepResult } from "../../../src/flow/report/model.ts";
import type { Run, Status } from "../../../src/server/client.ts";
import { inWords } from "../format.ts";
import { Icon, type IconName } from "./icon.tsx";

export type Tone = "neutral" | "info" | "good" | "warn" | "bad" | "model";

export interface Look {
  label: string;
  tone: Tone;
  icon?: IconName;
}

export const STATUS_LOOKS: Record<Status, Look> = {
  queued: { label: "Queued", tone: "neutral", icon: "clock" },
  running: { label: "Running", tone: "info", icon: "spinner" },
  waiting: { label: "Waiting", tone: "info", icon: "clock" },
  suspended: { label: "Suspended", tone: "warn", icon: "person" },
  budget_exceeded: { label: "Budget exceeded", tone: "warn", icon: "budget" },
  needs_reconciliation: { label: "Write in doubt", tone: "bad", icon: "alert" },
  blocked: { label: "Blocked", tone: "warn", icon: "stop" },
  completed: { label: "Completed", tone: "good", icon: "check" },
  failed: { label: "Failed", tone: "bad", icon: "cross" },
  cancelled: { label: "Cancelled", tone: "neutral", icon: "stop" },
  abandoned: { label: "Abandoned", tone: "neutral", icon: "dash" },
};

export const RESULT_LOOKS: Record<StepResult, Look & { icon: IconName }> = {
  pass: { label: "Pass", tone: "good", icon: "check" },
  fail: { label: "Fail", tone: "bad", icon: "cross" },
  unknown: { label: "Unknown", tone: "warn", icon: "question" },
  unverified: { label: "Unverified", tone: "neutral", icon: "eye" },
  waiting: { label: "Waiting", tone: "warn", icon: "person" },
  open: { label: "Open", tone: "info", icon: "play" },
  aborted: { label: "Aborted", tone: "bad", icon: "stop" },
  blocked: { label: "Blocked", tone: "neutral", icon: "stop" },
  skipped: { label: "Skipped", tone: "neutral", icon: "dash" },
  removed: { label: "Removed", tone: "neutral", icon: "dash" },
  done: { label: "Done", tone: "neutral", icon: "dot" },
};

export function Badge({ label, tone, icon }: Look): ReactNode {
  return (
    <span className={`badge tone-${tone}`}>
      {icon && <Icon name={icon} />}
      {label}
    </span>
  );
}

/** A flow that completed with the verdict `unknown`, or with none, must not look like a success. */
export function RunBadge({ run: { kind, status, verdict } }: { run: Run }): ReactNode {
  if (kind === "flow" && status === "completed" && !verdict) return <Badge {...RESULT_LOOKS.unverified} />;
  if (verdict === undefined) return <Badge {...STATUS_LOOKS[status]} />;
  return <Badge {...RESULT_LOOKS[verdict]} label={`Verdict ${verdict}`} />;
}

const EFFECT_MEANINGS: Record<string, string> = {
  read: "Changes nothing. After a crash it runs again.",
  idempotent: "After a crash it runs again with the same key.",
  write: "After a crash it is never sent again on a guess.",
};

export function EffectBadge({ effect }: { effect: string }): ReactNode {
  return (
    <span className={`effect effect-${effect}`} title={EFFECT_MEANINGS[effect]}>
      {inWords(effect)}
    </span>
  );
}

/** An icon on a tinted tile. With `label` it says something that the text beside it does not. */
export function Glyph({ icon, tone, label }: { icon: IconName; tone: Tone; label?: string }): ReactNode {
  return (
    <span className={`glyph tone-${tone}`} title={label}>
      <Icon name={icon} />
      {label && <span className="unseen">{label}</span>}
    </span>
  );
}
