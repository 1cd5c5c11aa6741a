import { type ReactNode, useState } from "react";
import type { InboxItem } from "../../../src/server/client.ts";
import { Badge, type Look } from "../parts/badge.tsx";
import { RunLink } from "../parts/links.tsx";
import { Time } from "../parts/time.tsx";
import { REQUEST_LOOKS, RequestForm } from "./request-form.tsx";

const ANSWERED: Look = { label: "Answered", tone: "good", icon: "check" };
const CLOSED: Look = { label: "Closed elsewhere", tone: "neutral", icon: "dash" };

export function InboxCard({
  item: { runId, name, sinceMs, request },
  isOpen,
}: {
  item: InboxItem;
  isOpen: boolean;
}): ReactNode {
  const [isAnswered, setAnswered] = useState(false);
  const look = REQUEST_LOOKS[request.kind];
  return (
    <article className="card inbox-card" aria-label={`${look.label}: ${runId}`}>
      <div className="inbox-card-head">
        <Badge {...(isOpen ? look : isAnswered ? ANSWERED : CLOSED)} />
        <strong>{name}</strong>
        <RunLink id={runId} />
        {request.runId !== runId && (
          <span className="muted">
            for its child <RunLink id={request.runId} />
          </span>
        )}
        <Time atMs={sinceMs} />
      </div>
      <fieldset disabled={!isOpen}>
        <RequestForm runId={runId} request={request} onDone={() => setAnswered(true)} />
      </fieldset>
    </article>
  );
}
