/** A screen, frozen. Nodes come in document order, each after its parent. */
export type UiTree = {
  context: { contextKind: "native" | "web"; contextId?: string };
  nodes: UiNode[];
};

/** "" says that a node has no such attribute; null or a missing key says that the provider could not tell. */
export type UiNode = {
  /** The parent's index in `nodes`. */
  parent?: number;
  role?: string | null;
  name?: string | null;
  identifier?: string | null;
  /** The text shown in the node and its descendants. */
  text?: string | null;
  value?: string | null;
  visible?: boolean | null;
  enabled?: boolean | null;
  /** A tree answers CSS selectors when all its nodes have a tag. */
  tag?: string;
  attributes?: Record<string, string>;
  cssPath?: string;
};
