import { Handle, type Node, type NodeProps, Position } from "@xyflow/react";
import type { ReactNode } from "react";
import type { GraphNode } from "../../../src/graph/document.ts";
import { Glyph, type Look } from "../parts/badge.tsx";
import { Icon } from "../parts/icon.tsx";
import { setParams } from "../route.ts";
import { captionOf, lookOf, NODE_ICONS, type Visit } from "./progress.ts";

export type CardNode = Node<{
  node: GraphNode;
  visit: Visit | undefined;
  runLook: Look;
  isSideways: boolean;
  isChosen: boolean;
}>;

const MOST_MARKS = 8;

export function NodeCard({ data: { node, visit, runLook, isSideways, isChosen } }: NodeProps<CardNode>): ReactNode {
  const { id, name = id } = node.payload;
  const look = lookOf(visit, runLook);
  const caption = captionOf(node, visit);
  const isLive = visit !== undefined && visit.state !== "skipped";
  return (
    <>
      <Handle type="target" position={isSideways ? Position.Left : Position.Top} isConnectable={false} />
      <button
        type="button"
        className={`node node-${visit?.state ?? "ahead"} tone-${look.tone}`}
        aria-pressed={isChosen}
        onClick={() => setParams({ node: isChosen ? undefined : id })}
      >
        <Glyph icon={NODE_ICONS[node.kind]} tone={isLive ? (node.kind === "agent" ? "model" : "info") : "neutral"} />
        <strong title={name}>{name}</strong>
        {visit && <Icon name={look.icon} />}
        <small>{caption}</small>
        <span className="unseen">{look.label}</span>
        {(node.kind === "map" || node.kind === "fold") && <Rounds visit={visit} />}
      </button>
      <Handle type="source" position={isSideways ? Position.Right : Position.Bottom} isConnectable={false} />
    </>
  );
}

/** A mark for each item or pass, or one bar when there are too many for that. */
function Rounds({ visit }: { visit: Visit | undefined }): ReactNode {
  const begun = visit?.map?.iterations ?? visit?.fold?.iterations ?? [];
  const items = visit?.map?.items;
  const rounds = Array.isArray(items) ? items.map((_, index) => begun[index] ?? { index, joined: false }) : begun;
  if (rounds.length === 0 || rounds.length > MOST_MARKS) {
    return (
      <span className="rounds bar">
        <i style={{ width: `${(rounds.filter(({ joined }) => joined).length / (rounds.length || 1)) * 100}%` }} />
      </span>
    );
  }
  const markOf = (index: number, joined: boolean): string => {
    if (visit?.fold?.converged)
      return index === visit.fold.converged.winner_index ? "tone-good winner" : "tone-neutral";
    return visit?.failedItems.has(index) ? "tone-bad" : joined ? "tone-good" : "tone-info";
  };
  return (
    <span className="rounds" aria-hidden="true">
      {rounds.map(({ index, joined }) => (
        <i key={index} className={markOf(index, joined)}>
          {index}
        </i>
      ))}
    </span>
  );
}
