import { graph } from "keelson";
import { describe, expect, it } from "vitest";
import { graphToMermaid } from "../../src/graph/mermaid.ts";
import { walkOrder } from "../../src/graph/order.ts";
import { parseGraph } from "../../src/graph/parse.ts";
import { GRAPH_SCHEMA } from "../../src/graph/schema.ts";
import { validateGraph } from "../../src/graph/validate.ts";
import { bodyNode, document, node, toolNode, when } from "./documents.ts";
import { call, chain, mapOf, spy } from "./support.ts";

const faults = (value) =>
  validateGraph(value).errors?.map(({ code, node, edge }) => `${code} ${node ?? edge?.to ?? ""}`);
const map = (id, body, fields) => node("map", id, { over: "rows", concurrency: 1, body, ...fields });
const fold = (id, fields) =>
  node("fold", id, {
    body: bodyNode("draft"),
    max_iterations: 2,
    stop_when: "done",
    join: { kind: "last" },
    ...fields,
  });

describe("graph validation", () => {
  it("reports every fault at once, in a fixed order, each with its node or edge", () => {
    const nodes = [
      toolNode("a", { name: " ", output_schema: { type: "string" } }),
      toolNode("b", { name: "x".repeat(65), input_schema: { type: "number" }, input: { x: "$nowhere.x" } }),
      toolNode("twice"),
      toolNode("twice"),
      toolNode("draft", { output_schema: { type: "object", properties: { score: {} } } }),
      node("agent", "writer", { agent_hash: "sha256:AB" }),
      map("each", bodyNode("drafts"), { concurrency: 0 }),
      node("gate", "ask", { approval_schema: true }),
      node("gate", "ask2", { approval_schema: { type: "objet" } }),
      fold("f1", {
        body: bodyNode("gone"),
        max_iterations: 0,
        stop_when: "a =",
        join: { kind: "best_by", value: "1" },
      }),
      fold("f2", { stop_when: "scor > 1", join: { kind: "best_by", value: "rank" } }),
      fold("f3", { stop_when: "score.deep > 1", patience: 2 }),
      node("branch", "route", { cases: [when("x", "&&"), { name: "y", when: { kind: "model_decision" } }] }),
    ];
    expect(faults({ ...document(nodes, "a>b", "b>a", "a>rout"), schema_version: 2 })).toEqual([
      "unsupported_schema_version ",
      "duplicate_node_id twice",
      "dangling_edge rout",
      "dangling_map_body each",
      "dangling_fold_body f1",
      "malformed_agent_hash writer",
      "non_positive_concurrency each",
      "approval_schema_not_object ask",
      "invalid_schema ask2",
      "non_positive_max_iterations f1",
      "patience_without_best_by f3",
      "blank_node_name a",
      "node_name_too_long b",
      "invalid_branch_expression route",
      "model_decision_without_agent route",
      "invalid_fold_stop_expression f1",
      "invalid_fold_join_reference f1",
      "fold_stop_path_not_in_body_schema f2",
      "fold_join_reference_not_in_body_schema f2",
      "cycle a",
      "edge_type_mismatch b",
      "dangling_reference b",
    ]);
  });

  it("suggests the id that was meant and spells out a cycle", () => {
    const { errors } = validateGraph(document([toolNode("a"), toolNode("pay")], "a>pay", "pay>a", "a>pai"));
    expect(errors).toMatchObject([{ missing: "pai", suggestion: "pay" }, { path: "a -> pay -> a" }]);
  });

  it("gives one code for a wrong shape and names each place", () => {
    const { errors } = validateGraph(
      document([map("each", bodyNode("x"), { concurrency: "16", ovre: 1 }), { kind: "job" }]),
    );
    expect(errors).toMatchObject([{ code: "malformed_document", node: "each" }]);
    expect(errors[0].message).toContain('nodes.0.payload.concurrency (node "each") must be integer, not the text "16"');
    expect(errors[0].message).toContain('unknown key "ovre" (did you mean "over"?)');
    expect(errors[0].message).toContain("nodes.1.kind must be one of agent, tool, gate, branch, map, fold");
    for (const value of [null, [], "graph", {}]) expect(faults(value)).toEqual(["malformed_document "]);
  });

  it("looks inside subgraphs and refuses a body that holds itself", () => {
    const inner = { kind: "subgraph", value: document([toolNode("a")], "a>b") };
    expect(validateGraph(document([map("each", inner)])).errors).toMatchObject([{ missing: "b", within: ["each"] }]);
    expect(faults(document([map("each", bodyNode("each"))]))).toEqual(["cycle each"]);
  });

  it("warns of an edge that can never be followed", () => {
    const route = node("branch", "route", { cases: [when("big", "true")] });
    const { warnings } = validateGraph(document([route, toolNode("a")], "route>a:bigg"));
    expect(warnings).toMatchObject([{ code: "edge_never_live", edge: { from: "route", to: "a" } }]);
  });

  it("warns of a reference to a node that cannot have run, such as a field with a node's name", () => {
    const nodes = [toolNode("a"), toolNode("pay", { input: { x: "a", y: "pay.cents", z: "$z" } }), toolNode("z")];
    expect(validateGraph(document(nodes)).warnings.map(({ message }) => message)).toEqual([
      'Node "pay" reads the output of "pay", which has none by then. For a field of its input, write "$.pay.cents".',
      'Node "pay" reads the output of "z", which has none by then.',
    ]);
  });

  it("refuses a reference that would be read in a child run, where it means something else", () => {
    const leaf = toolNode("leaf", { input: { month: "$input.month", id: "$.id" } });
    const inner = map("inner", bodyNode("leaf"));
    expect(faults(document([inner, leaf]))).toBeUndefined();
    expect(faults(document([map("outer", bodyNode("inner")), inner, leaf]))).toEqual(["reference_out_of_reach leaf"]);
  });

  it("refuses in the builder what it warns of in a file", () => {
    const nodes = { each: mapOf("pay"), pay: call(spy("pay")), notify: call(spy("notify")) };
    expect(() => graph({ name: "g", nodes, edges: [["pay", "notify"]] })).toThrow("edge_at_body_node");
  });

  it("says that a tool cannot be a body by itself", () => {
    expect(() => chain("g", { each: mapOf(spy("pay")) })).toThrow("a node of its own");
  });

  it("defines one body for each level of nested maps", () => {
    const maps = Object.fromEntries(Array.from({ length: 15 }, (_, at) => [`m${at}`, mapOf(`m${at + 1}`)]));
    const size = ({ driver }) => driver.children.reduce((sum, child) => sum + size(child), 1);
    expect(size(chain("g", { top: mapOf("m0") }, { ...maps, m15: call(spy("leaf")) }))).toBe(17);
  });

  it("reads a count written with a point as that count, and names the line of a JSON fault", () => {
    const text = JSON.stringify(document([map("each", bodyNode("draft")), fold("f"), toolNode("draft")]), null, 1);
    const hashOf = (written) => parseGraph(written, "g.json").hash;
    expect(hashOf(text.replace(/: (\d)/g, ": $1.0"))).toBe(hashOf(text));
    expect(() => hashOf(text.replace('"nodes"', "nodes"))).toThrow("on line 3.");
  });

  it("takes the longest chain it allows and refuses one node more", () => {
    const chain = (length) => {
      const ids = Array.from({ length }, (_, index) => `n${index}`);
      return document(
        ids.map((id) => toolNode(id)),
        ...ids.slice(1).map((id, index) => `n${index}>${id}`),
      );
    };
    const yaml = JSON.stringify(chain(10_000), null, 1);
    expect(parseGraph(yaml, "chain.yaml").summary).toMatchObject({ entry_nodes: ["n0"], terminal_nodes: ["n9999"] });
    expect(faults(chain(10_001))).toEqual(["too_many_nodes "]);
  });

  it("walks the smallest ready id first and leaves out bodies", () => {
    const nodes = [...["z", "c", "b", "body"].map((id) => toolNode(id)), map("a", bodyNode("body"))];
    const order = walkOrder(document(nodes, "c>a", "z>b"));
    expect(order.map((stop) => stop.node.payload.id)).toEqual(["c", "a", "z", "b"]);
  });

  it("publishes the schema it checks with", async () => {
    await expect(`${JSON.stringify(GRAPH_SCHEMA, null, 2)}\n`).toMatchFileSnapshot("../../schemas/graph.schema.json");
  });

  it("draws ids and labels as text", () => {
    const nodes = [node("gate", "end", { name: '"]; click <b>', approval_schema: {} }), toolNode("pay")];
    expect(graphToMermaid(document(nodes, "end>pay:a|b")).split("\n")).toEqual([
      "flowchart TD",
      '  n0{{"#34;#93;#59; click #60;b#62;<br/>gate"}}',
      '  n1["pay<br/>tool pay"]',
      '  n0 -->|"a#124;b"| n1',
    ]);
  });
});
