import { type ReactNode, useState } from "react";
import type { InboxItem } from "../../../src/server/client.ts";
import type { Query } from "../api/use-query.ts";
import { count } from "../format.ts";
import { Empty, Failure, Loading } from "../parts/states.tsx";
import { href } from "../route.ts";
import { useRuns } from "../runs/use-runs.ts";
import { Actor } from "./actor.tsx";
import { InboxCard } from "./inbox-card.tsx";

const AT_ONCE = 25;

/** Cards never move by themselves: one that slid under the pointer could be approved in place of another. */
export function InboxPage({ inbox: { data: items, error } }: { inbox: Query<InboxItem[]> }): ReactNode {
  const [room, setRoom] = useState(AT_ONCE);
  const [cards, setCards] = useState<InboxItem[]>([]);
  const openKeys = new Set(items?.map(keyOf));
  const shownKeys = new Set(cards.map(keyOf));
  const unshown = (items ?? []).filter((item) => !shownKeys.has(keyOf(item)));
  const open = cards.filter((item) => openKeys.has(keyOf(item)));
  if (unshown.length > 0 && open.length < room) setCards([...cards, ...unshown.slice(0, room - open.length)]);
  const { runs: blocked = [], showMore } = useRuns({ status: ["blocked"] });

  return (
    <div className="page narrow">
      <title>{`Inbox${items?.length ? ` (${items.length})` : ""} · Keelson`}</title>
      <div className="page-head">
        <h1>Inbox</h1>
        <div className="buttons">
          {open.length < cards.length && (
            <button type="button" className="button small" onClick={() => setCards(open)}>
              Clear {cards.length - open.length} closed
            </button>
          )}
          <Actor />
        </div>
      </div>
      {cards.map((item) => (
        <InboxCard key={keyOf(item)} item={item} isOpen={openKeys.has(keyOf(item))} />
      ))}
      <Failure error={error} />
      {items === undefined && error === undefined && <Loading />}
      {items?.length === 0 && blocked.length === 0 && (
        <Empty icon="check" title="Nothing needs a person">
          <p>Approvals, questions, used-up budgets and writes in doubt appear here as runs raise them.</p>
        </Empty>
      )}
      {unshown.length > 0 && (
        <button type="button" className="button" onClick={() => setRoom(room + AT_ONCE)}>
          Show more of the other {count(unshown.length, "request")}
        </button>
      )}
      {blocked.length > 0 && (
        <p>
          <a href={href(["runs"], { status: "blocked" })}>
            {showMore && "More than "}
            {count(blocked.length, "blocked run")}
          </a>{" "}
          cannot go on until something is changed or continued.
        </p>
      )}
    </div>
  );
}

function keyOf({ runId, request }: InboxItem): string {
  return `${runId}/${request.id}`;
}
