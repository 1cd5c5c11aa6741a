import type { ReactNode } from "react";
import { describeDuration } from "../../../src/flow/report/wording.ts";
import { type AgentEnvelope, isHeadEvent } from "../../../src/log/agent/events.ts";
import type { Json } from "../../../src/log/json/value.ts";
import { oneLine } from "../format.ts";
import { Badge, EffectBadge, Glyph, type Tone } from "../parts/badge.tsx";
import { Icon, type IconName } from "../parts/icon.tsx";
import { RunLink } from "../parts/links.tsx";
import { ValueSection } from "../parts/section.tsx";
import { Value } from "../parts/value.tsx";
import { payloadIn } from "../timeline/describe-call.ts";
import { durationOf, type Row, type RowView, type Timeline } from "../timeline/row.ts";
import { Content } from "./content.tsx";
import { partsOf } from "./parts.ts";
import { PromptButton } from "./prompt-button.tsx";

interface Props {
  log: AgentEnvelope[];
  timeline: Timeline;
  row: Row;
  /** What the model has said so far. */
  draft: string | undefined;
}

export function Turn({ log, timeline, row, draft }: Props): ReactNode {
  const [first, ...later] = row.map((position) => (log[position] as AgentEnvelope).event);
  const view = timeline.describe(row);
  if (first?.kind === "NodeEntered") return <h2 className="divider">{first.payload.node}</h2>;
  if (first && isHeadEvent(first)) {
    const { input } = first.payload;
    return (
      <Message speaker="Input" icon="person" tone="info">
        {typeof input === "string" ? <Content parts={[{ type: "text", text: input }]} /> : <Value value={input} />}
      </Message>
    );
  }
  if (first?.kind !== "ModelCallRequested") return <Aside view={view} />;
  const notes = [
    view.isOpen ? "replying…" : describeDuration(durationOf(timeline, row)),
    view.facts?.Tokens,
    view.facts?.Cost,
  ];
  return (
    <Message
      speaker="Model"
      icon="agent"
      tone={view.tone}
      note={notes.filter(Boolean).join(" · ")}
      extra={<PromptButton log={log} position={row[0]} />}
    >
      <Content parts={partsOf(payloadIn(later, "ModelCallCompleted")?.response)} />
      {view.isOpen && <p className="long-text">{draft}</p>}
      <ValueSection title="Error" value={view.values?.Error} />
    </Message>
  );
}

interface MessageProps {
  speaker: string;
  icon: IconName;
  tone: Tone;
  note?: string;
  extra?: ReactNode;
  children: ReactNode;
}

export function Message({ speaker, icon, tone, note, extra, children }: MessageProps): ReactNode {
  return (
    <div className="message">
      <Glyph icon={icon} tone={tone} />
      <div className="message-head">
        <strong>{speaker}</strong>
        <small>{note}</small>
        {extra}
      </div>
      <div className="message-body">{children}</div>
    </div>
  );
}

/** What happened between two messages: a tool's call, a child run, or a question to a person. */
function Aside({ view }: { view: RowView }): ReactNode {
  const { Output: output } = view.values ?? {};
  return (
    <details className="aside">
      <summary>
        <Icon name="right" />
        <Glyph icon={view.icon} tone={view.tone} />
        <strong>{view.title}</strong>
        {view.effect && <EffectBadge effect={view.effect} />}
        {view.flag && <Badge {...view.flag} />}
        <span className="line-summary">{output === undefined ? view.summary : `→ ${oneLine(output as Json)}`}</span>
      </summary>
      <div>
        {view.childId && <RunLink id={view.childId} />}
        {Object.entries(view.values ?? {}).map(([title, value]) => (
          <ValueSection key={title} title={title} value={value} />
        ))}
      </div>
    </details>
  );
}
