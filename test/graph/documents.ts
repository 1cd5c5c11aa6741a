/** Short ways to write graph documents. */
export const node = (kind, id, fields = {}) => ({ kind, payload: { id, ...fields } });
export const toolNode = (id, fields = {}) => node("tool", id, { tool: id, ...fields });
export const bodyNode = (id) => ({ kind: "node", value: id });
export const when = (name, value) => ({ name, when: { kind: "expression", value } });

/** Edges are written "from>to" or "from>to:label". */
export const document = (nodes, ...edges) => ({
  schema_version: 1,
  nodes,
  edges: edges.map((edge) => {
    const [from, to, label] = edge.split(/[>:]/);
    return label ? { from, to, label } : { from, to };
  }),
});
