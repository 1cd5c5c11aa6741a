import { BaseEdge, type Edge, EdgeLabelRenderer, type EdgeProps } from "@xyflow/react";
import type { ReactNode } from "react";
import type { Drawing } from "./layout.ts";

export type RouteEdge = Edge<Drawing["edges"][number] & { fate: string; isSideways: boolean }>;

export function Route({ sourceX, sourceY, targetX, targetY, data }: EdgeProps<RouteEdge>): ReactNode {
  if (data === undefined) return null;
  const { edge, bends, middle, fate, isSideways } = data;
  let from = { x: sourceX, y: sourceY };
  let path = `M${from.x} ${from.y}`;
  for (const to of [...bends, { x: targetX, y: targetY }]) {
    const [x, y] = [(from.x + to.x) / 2, (from.y + to.y) / 2];
    path += `C${isSideways ? `${x} ${from.y} ${x} ${to.y}` : `${from.x} ${y} ${to.x} ${y}`} ${to.x} ${to.y}`;
    from = to;
  }
  const arrow = isSideways ? "m-5 -4l5 4l-5 4" : "m-4 -5l4 5l4 -5";
  return (
    <g className={`route route-${fate}`}>
      <BaseEdge path={path} interactionWidth={0} />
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
