import { Background, Controls, ReactFlow } from "@xyflow/react";
import "@xyflow/react/base.css";
import "./graph.css";
import { type ReactNode, useMemo, useState } from "react";
import { type GraphDocument, nodesById } from "../../../src/graph/document.ts";
import type { AgentEnvelope } from "../../../src/log/agent/events.ts";
import type { Look } from "../parts/badge.tsx";
import { Split } from "../parts/split.tsx";
import { Empty, Failure } from "../parts/states.tsx";
import type { ViewProps } from "../run/view.ts";
import { StatePanel } from "../timeline/state-panel.tsx";
import { draw } from "./layout.ts";
import { type CardNode, NodeCard } from "./node-card.tsx";
import { NodeDetail } from "./node-detail.tsx";
import { fateOf, type Visit, visitsIn } from "./progress.ts";
import { Route, type RouteEdge } from "./route-edge.tsx";

const NODE_TYPES = { card: NodeCard };
const EDGE_TYPES = { route: Route };
const FIT = { padding: "20px", maxZoom: 1 } as const;

export function GraphView(props: ViewProps): ReactNode {
  const { log, definition, at, moment, params } = props;
  const [frame, setFrame] = useState<HTMLElement | null>(null);
  const visits = useMemo(() => visitsIn(log.events.slice(0, at + 1) as AgentEnvelope[]), [log, at]);
  const document = definition.data as GraphDocument | null | undefined;
  if (document === undefined) return <Failure error={definition.error} />;
  if (document === null) {
    return (
      <Empty icon="graph" title="This graph cannot be drawn">
        <p>An imported log names its graph only by a hash. The timeline has every node that it reached.</p>
      </Empty>
    );
  }
  const chosen = nodesById(document).get(params.get("node") ?? "");
  const side = chosen ? (
    <NodeDetail key={chosen.payload.id} {...props} node={chosen} visit={visits.get(chosen.payload.id)} />
  ) : (
    <StatePanel {...props} />
  );
  return (
    <Split label="Details" side={side}>
      <div className="canvas" ref={setFrame}>
        {frame && <Canvas {...{ document, frame, visits }} runLook={moment.look} chosenId={chosen?.payload.id} />}
      </div>
    </Split>
  );
}

interface CanvasProps {
  document: GraphDocument;
  frame: HTMLElement;
  visits: Map<string, Visit>;
  runLook: Look;
  chosenId: string | undefined;
}

function Canvas({ document, frame, visits, runLook, chosenId }: CanvasProps): ReactNode {
  const drawing = useMemo(() => draw(document, frame.getBoundingClientRect()), [document, frame]);
  const { isSideways } = drawing;
  const nodes = drawing.nodes.map(({ node, x, y, width, height }): CardNode => {
    const { id } = node.payload;
    const data = { node, visit: visits.get(id), runLook, isSideways, isChosen: id === chosenId };
    return { id, type: "card", position: { x, y }, width, height, measured: { width, height }, data };
  });
  const edges = drawing.edges.map((drawn, index): RouteEdge => {
    const fate = fateOf(drawn.edge, visits);
    const { from: source, to: target } = drawn.edge;
    const ariaLabel = `${source} to ${target}: ${{ taken: "taken", dead: "not taken", ahead: "not reached" }[fate]}`;
    return {
      id: String(index),
      type: "route",
      source,
      target,
      ariaLabel,
      zIndex: 0,
      data: { ...drawn, fate, isSideways },
    };
  });
  // Edges share stretches, and the path that was taken must lie on top.
  edges.sort((a, b) => Number(a.data?.fate === "taken") - Number(b.data?.fate === "taken"));
  return (
    <ReactFlow
      {...{ nodes, edges, nodeTypes: NODE_TYPES, edgeTypes: EDGE_TYPES }}
      {...{ nodesDraggable: false, nodesConnectable: false, nodesFocusable: false, edgesFocusable: false }}
      {...{ deleteKeyCode: null, panActivationKeyCode: null, zoomOnDoubleClick: false }}
      minZoom={0.1}
      fitView
      fitViewOptions={FIT}
    >
      <Background gap={18} />
      <Controls showInteractive={false} fitViewOptions={FIT} />
    </ReactFlow>
  );
}
