import { type ReactNode, type UIEvent, useLayoutEffect, useMemo, useRef, useState } from "react";
import type { AgentSpec } from "../../../src/agent/spec.ts";
import type { AgentEnvelope, AgentEventKind } from "../../../src/log/agent/events.ts";
import { count } from "../format.ts";
import { LongText } from "../parts/long-text.tsx";
import type { ViewProps } from "../run/view.ts";
import { rowAt } from "../timeline/row.ts";
import { Message, Turn } from "./turn.tsx";
import { useDrafts } from "./use-drafts.ts";

const AT_ONCE = 100;
const NEAR_END_PX = 40;
const SPOKEN = new Set<AgentEventKind | undefined>([
  "RunStarted",
  "GraphRunStarted",
  "NodeEntered",
  "ModelCallRequested",
  "ToolCallRequested",
  "ChildStarted",
  "Suspended",
  "BudgetExceeded",
  "RunFailed",
]);

export function ConversationView({ run, log, timeline, definition, at }: ViewProps): ReactNode {
  const [shown, setShown] = useState(AT_ONCE);
  const events = log.events as AgentEnvelope[];
  const turns = useMemo(
    () => timeline.rows().filter(([first]) => first <= at && SPOKEN.has(events[first]?.event.kind)),
    [timeline, events, at],
  );
  const instructions =
    run.kind === "agent" ? (definition.data as AgentSpec | null | undefined)?.system_prompt : undefined;
  const drafts = useDrafts(run);
  const scroller = useRef<HTMLElement>(null);
  const isAtEnd = useRef(true);
  // biome-ignore lint/correctness/useExhaustiveDependencies: these are what make the conversation longer
  useLayoutEffect(() => {
    if (isAtEnd.current) scroller.current?.scrollTo({ top: scroller.current.scrollHeight });
  }, [at, drafts]);
  const noteScroll = ({ currentTarget: { scrollHeight, scrollTop, clientHeight } }: UIEvent): void => {
    isAtEnd.current = scrollHeight - scrollTop - clientHeight < NEAR_END_PX;
  };
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it
    <section ref={scroller} onScroll={noteScroll} className="conversation" aria-label="Conversation" tabIndex={0}>
      <div>
        {instructions && (
          <Message speaker="Instructions" icon="list" tone="neutral">
            <p className="muted">
              <LongText text={instructions} />
            </p>
          </Message>
        )}
        {turns.length > shown && (
          <button type="button" className="button small" onClick={() => setShown(shown + AT_ONCE)}>
            Show more of the {count(turns.length - shown, "earlier turn")}
          </button>
        )}
        {turns.slice(-shown).map((row) => (
          <Turn
            key={row[0]}
            log={events}
            timeline={timeline}
            row={rowAt(row, at)}
            draft={at === events.length - 1 ? drafts.get(row[0]) : undefined}
          />
        ))}
      </div>
    </section>
  );
}
