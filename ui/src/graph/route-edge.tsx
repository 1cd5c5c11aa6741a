import { BaseEdge, type Edge, EdgeLabelRenderer, type EdgeProps, getSmoothStepPath, Position } from "@xyflow/react";
import type { ReactNode } from "react";
import type { Drawing } from "./layout.ts";

export type RouteEdge = Edge<Drawing["edges"][number] & { fate: string; isSideways: boolean }>;

export function Route({ sourceX, sourceY, targetX, targetY, data }: EdgeProps<RouteEdge>): ReactNode {
  if (data === undefined) return null;
  const { edge, bends, middle, fate, isSideways } = data;
  const [sourcePosition, targetPosition] = isSideways
    ? [Position.Right, Position.Left]
    : [Position.Bottom, Position.Top];
  const stops = [{ x: sourceX, y: sourceY }, ...bends, { x: targetX, y: targetY }];
  const legs = stops.slice(1).map((to, index) => {
    const from = stops[index] ?? to;
    const ends = { sourceX: from.x, sourceY: from.y, targetX: to.x, targetY: to.y, sourcePosition, targetPosition };
    return getSmoothStepPath({ ...ends, borderRadius: 10, offset: 0, stepPosition: index === 0 ? 0.35 : 0.5 })[0];
  });
  const arrow = isSideways ? "m-5 -4l5 4l-5 4" : "m-4 -5l4 5l4 -5";
  return (
    <g className={`route route-${fate}`}>
      <BaseEdge path={legs.join("")} interactionWidth={0} />
      <path className="arrow" d={`M${targetX} ${targetY}${arrow}`} />
      {middle && (
        <EdgeLabelRenderer>
          <span className={`route-label route-${fate}`} style={{ left: middle.x, top: middle.y }}>
            {edge.label}
          </span>
        </EdgeLabelRenderer>
      )}
    </g>
  );
}
