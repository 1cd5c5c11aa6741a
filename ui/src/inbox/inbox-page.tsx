import { type ReactNode, useState } from "react";
import type { InboxItem } from "../../../src/server/client.ts";
import type { Query } from "../api/use-query.ts";
import { count } from "../format.ts";
import { Badge } from "../parts/badge.tsx";
import { RunLink } from "../parts/links.tsx";
import { Empty, Failure, Loading } from "../parts/states.tsx";
import { Time } from "../parts/time.tsx";
import { Actor } from "./actor.tsx";
import { REQUEST_LOOKS, RequestForm } from "./request-form.tsx";

const AT_ONCE = 25;

export function InboxPage({ inbox: { data: items, error } }: { inbox: Query<InboxItem[]> }): ReactNode {
  const [shown, setShown] = useState(AT_ONCE);
  return (
    <div className="page narrow">
      <title>{`Inbox${items?.length ? ` (${items.length})` : ""} · Keelson`}</title>
      <div className="page-head">
        <h1>Inbox</h1>
        <Actor />
      </div>
      <Failure error={error} />
      {items === undefined && error === undefined && <Loading />}
      {items?.length === 0 && (
        <Empty icon="check" title="Nothing needs a person">
          <p>Approvals, questions, used-up budgets and writes in doubt appear here as runs raise them.</p>
        </Empty>
      )}
      {items?.slice(0, shown).map((item) => (
        <InboxCard key={`${item.runId}/${item.request.id}`} item={item} />
      ))}
      {items && items.length > shown && (
        <button type="button" className="button" onClick={() => setShown(shown + AT_ONCE)}>
          Show more of the other {count(items.length - shown, "request")}
        </button>
      )}
    </div>
  );
}

function InboxCard({ item: { runId, name, sinceMs, request } }: { item: InboxItem }): ReactNode {
  const look = REQUEST_LOOKS[request.kind];
  return (
    <article className="card inbox-card" aria-label={`${look.label}: ${runId}`}>
      <div className="inbox-card-head">
        <Badge {...look} />
        <strong>{name}</strong>
        <RunLink id={runId} />
        <Time atMs={sinceMs} />
      </div>
      <RequestForm runId={runId} request={request} />
    </article>
  );
}
