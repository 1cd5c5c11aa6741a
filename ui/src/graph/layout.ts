import { Graph, layout, type Point } from "@dagrejs/dagre";
import { bodyNodeIds, bodyOf, type Edge, type GraphDocument, type GraphNode } from "../../../src/graph/document.ts";

export interface Drawing {
  isSideways: boolean;
  width: number;
  height: number;
  nodes: { node: GraphNode; x: number; y: number; width: number; height: number }[];
  /** `bends` lead the edge around other nodes, and `middle` is the place of its label. */
  edges: { edge: Edge; bends: Point[]; middle: Point | undefined }[];
}

const NODE = { width: 216, height: 56, heightWithRounds: 88 };
const CHARACTER_PX = 7;

/** Left to right or top to bottom, whichever can be drawn larger in the space. */
export function draw(document: GraphDocument, space: { width: number; height: number }): Drawing {
  const [sideways, upright] = [arrange(document, true), arrange(document, false)];
  const zoom = ({ width, height }: Drawing): number => Math.min(1, space.width / width, space.height / height);
  return zoom(sideways) >= zoom(upright) ? sideways : upright;
}

function arrange(document: GraphDocument, isSideways: boolean): Drawing {
  // A body node runs only inside its map or fold, and is shown as a part of it.
  const bodies = bodyNodeIds(document);
  const nodes = document.nodes.filter(({ payload }) => !bodies.has(payload.id));
  // The library keeps ids as the keys of plain objects, where a name such as "constructor" is taken.
  const keys = new Map(nodes.map(({ payload }, index) => [payload.id, `n${index}`]));
  const edges = document.edges.flatMap((edge, index) => {
    const [v, w] = [keys.get(edge.from), keys.get(edge.to)];
    return v && w ? [{ edge, ends: { v, w, name: `e${index}` } }] : [];
  });
  const graph = new Graph({ multigraph: true }).setGraph({
    rankdir: isSideways ? "LR" : "TB",
    nodesep: 36,
    ranksep: isSideways ? 56 : 44,
  });
  for (const [index, node] of nodes.entries()) {
    graph.setNode(`n${index}`, { width: NODE.width, height: bodyOf(node) ? NODE.heightWithRounds : NODE.height });
  }
  for (const { edge, ends } of edges) {
    graph.setEdge(ends, edge.label ? { width: edge.label.length * CHARACTER_PX + 16, height: 20, labelpos: "c" } : {});
  }
  layout(graph);
  return {
    isSideways,
    width: graph.graph().width,
    height: graph.graph().height,
    nodes: nodes.map((node, index) => {
      const { x, y, width, height } = graph.node(`n${index}`);
      return { node, x: x - width / 2, y: y - height / 2, width, height };
    }),
    edges: edges.map(({ edge, ends }) => {
      const { points, x, y } = graph.edge(ends);
      return {
        edge,
        bends: points.length > 3 || edge.label ? points.slice(1, -1) : [],
        middle: edge.label ? { x, y } : undefined,
      };
    }),
  };
}
