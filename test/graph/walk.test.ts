import { agent, graph, loadGraph, workflow } from "keelson";
import { scriptedModel } from "keelson/testing";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { workspace } from "../cli/support.ts";
import { crashTest, eventsOf } from "../support/engine.ts";
import { bodyNode, document, node, toolNode, when } from "./documents.ts";
import { answer, call, chain, fail, GATE, mapOf, spy, started, transcript, write } from "./support.ts";

const saying = (name, reply) => agent({ name, instructions: name, model: scriptedModel(reply) });

describe("declaring a graph", () => {
  const [pay, writer] = [write("pay"), saying("writer", ["hello"])];

  it("gives the same document and hash from typed nodes, an object and a YAML file", async () => {
    const typed = graph({
      name: "g",
      nodes: {
        ok: { kind: "gate", prompt: "Go?", approvalSchema: z.object({ n: z.number() }) },
        route: { kind: "branch", on: "ok", cases: [{ name: "big", when: "n > 1" }] },
        all: { kind: "map", over: "$input", concurrency: 2, body: "pay", onFailure: "collect" },
        pay: { kind: "tool", tool: pay, name: "Pay" },
        draft: { kind: "agent", agent: writer },
        refine: { kind: "fold", body: "draft", maxIterations: 2, stopWhen: "done", join: { bestBy: "n" }, patience: 1 },
      },
      edges: [
        ["ok", "route"],
        ["route", "all", "big"],
      ],
    });
    const approval_schema = { type: "object", properties: { n: { type: "number" } }, required: ["n"] };
    const join = { kind: "best_by", value: "n" };
    const written = document(
      [
        node("gate", "ok", { prompt: "Go?", approval_schema }),
        node("branch", "route", { on: "ok", cases: [when("big", "n > 1")] }),
        node("map", "all", { over: "$input", concurrency: 2, body: bodyNode("pay"), on_failure: "collect" }),
        toolNode("pay", { name: "Pay" }),
        node("agent", "draft", { agent_hash: writer.hash }),
        node("fold", "refine", { body: bodyNode("draft"), max_iterations: 2, stop_when: "done", join, patience: 1 }),
      ],
      "ok>route",
      "route>all:big",
    );
    const supplies = { tools: [pay], definitions: [writer] };
    const sh = workspace();
    const yaml = Object.entries(written).map(([key, value]) => `${key}: ${JSON.stringify(value)}\r\n`);
    const loaded = await loadGraph(sh.path(sh.write("pay.graph.yaml", `\uFEFF${yaml.join("")}`)), supplies);
    expect(typed.document).toEqual(written);
    expect([graph({ name: "g", document: written, ...supplies }).hash, loaded.hash]).toEqual([typed.hash, typed.hash]);
    expect(loaded.name).toBe("pay");
  });

  it.each([
    [{ nodes: { a: call(pay) }, edges: [["a", "b"]] }, "invalid_graph", 'names "b", which is not a node'],
    [{ nodes: { a: { kind: "gate", promt: "" } } }, "invalid_graph", 'no setting "promt"'],
    [{ nodes: { a: { kind: "step" } } }, "invalid_graph", "one of the kinds"],
    [{ nodes: { a: call("pay") } }, "invalid_graph", "what tool() returned"],
    [{ nodes: { a: { kind: "agent", agent: pay } } }, "invalid_graph", "what agent() returned"],
    [{ nodes: { a: call(pay), b: call(write("pay")) } }, "unknown_tool", "several different ones"],
    [{ document: document([toolNode("pya")]), tools: [pay] }, "unknown_tool", 'needs the tool "pya"'],
    [
      { document: document([node("agent", "a", { agent_hash: `sha256:${"1".repeat(64)}` })]), definitions: [writer] },
      "unknown_agent",
      `"writer" has the hash ${writer.hash}`,
    ],
  ])("refuses a mistake before anything runs (%#)", (options, code, text) => {
    expect(() => graph({ name: "g", ...options })).toThrow(
      expect.objectContaining({ code, message: expect.stringContaining(text) }),
    );
  });
});

describe("the walk", () => {
  const routed = (on, tools = {}) =>
    graph({
      name: "routed",
      nodes: {
        assess: call(spy("assess")),
        route: {
          kind: "branch",
          on,
          cases: [
            { name: "high", when: "score >= 0.8" },
            { name: "low", when: "score >= 0" },
          ],
        },
        a_publish: call(tools.publish ?? spy("publish", () => "published")),
        b_reject: call(spy("reject", () => "rejected")),
        c_after: call(spy("after", () => "after")),
        z_join: call(spy("join")),
      },
      edges: [
        ["assess", "route"],
        ["route", "a_publish", "high"],
        ["route", "b_reject", "low"],
        ["b_reject", "c_after"],
        ["a_publish", "z_join"],
        ["c_after", "z_join"],
      ],
    });

  it.each([undefined, "assess", "assess.score", "$input.score"])("takes the first true case, on %s", async (on) => {
    const { run, state } = await started(routed(on), { score: 0.9 });
    expect(state.output).toBe("published");
    expect((await transcript(run)).filter((line) => !line.startsWith("Tool"))).toEqual([
      ...["NodeEntered assess", "NodeExited assess", "NodeEntered route", "BranchTaken route high", "NodeExited route"],
      ...["NodeEntered a_publish", "NodeExited a_publish", "NodeSkipped b_reject", "NodeSkipped c_after"],
      ...["NodeEntered z_join", "NodeExited z_join", "RunCompleted"],
    ]);
  });

  it("fails at a node that fails, and logs nothing of the nodes it never reached", async () => {
    const { run, state } = await started(routed(undefined, { publish: write("publish", () => fail("no route")) }), {
      score: 1,
    });
    expect(state).toMatchObject({ status: "failed", error: { code: "ToolFailed", cause: { message: "no route" } } });
    expect((await transcript(run)).join()).not.toMatch(/b_reject|z_join/);
  });

  it("does not enter a branch that has no true case", async () => {
    const { run, state } = await started(routed(), { score: -1 });
    expect(state.error.code).toBe("NoBranchCaseMatched");
    expect((await transcript(run)).slice(-2)).toEqual(["NodeExited assess", "RunFailed"]);
  });

  it.each([
    [" refund\n", { output: "refunded" }],
    ["I would refund", { error: { code: "BranchDecisionUnmatched" } }],
  ])("lets an agent pick the case with %j", async (reply, expected) => {
    const judge = agent({ name: "judge", model: scriptedModel([reply]), outputSchema: z.object({ n: z.number() }) });
    const route = { kind: "branch", agent: judge, cases: [{ name: "keep", when: "true" }, { name: "refund" }] };
    const nodes = { route, refund: call(spy("refund", () => "refunded")) };
    const { state } = await started(graph({ name: "g", nodes, edges: [["route", "refund", "refund"]] }), "broken");
    expect(state).toMatchObject(expected);
  });

  it("builds a tool's input from references, and keeps the types of values", async () => {
    const input = { when: "$first.at", who: "$input.who", edge: "n", all: "$", bare: "first.at" };
    const nodes = { first: call(spy("first", () => ({ at: new Date(5) }))), mid: call(spy("mid", () => ({ n: 2n }))) };
    const { state } = await started(chain("g", { ...nodes, last: call(spy("last"), { input }) }), { who: "E1" });
    expect(state.output).toEqual({ when: new Date(5), who: "E1", edge: 2n, all: { n: 2n }, bare: new Date(5) });
  });

  it("does not call a tool whose reference leads nowhere", async () => {
    const pay = write("pay");
    const { state } = await started(chain("g", { pay: call(pay, { input: { cents: "$input.cnets" } }) }), { cents: 1 });
    expect(state.reason).toBe('ReferenceNotFound at node "pay": there is nothing at "$input.cnets"');
    expect(pay.inputs).toEqual([]);
  });

  it("holds a gate's answer to its schema, which means an object even without a type", async () => {
    const gate = { kind: "gate", name: "Sign-off", approvalSchema: { required: ["by"] } };
    const { run, state } = await started(chain("g", { gate, after: call(spy("after")) }));
    expect(state.requests).toMatchObject([{ kind: "question", reason: 'Approve "Sign-off"?' }]);
    for (const bad of [false, {}]) await expect(answer(run, bad)).rejects.toThrow(/fit/);
    expect((await answer(run, { by: "finance" })).output).toEqual({ by: "finance" });
  });

  it("runs agents in its own log, each held to its node's schema, with their tools on offer", async () => {
    const lookUp = spy("look_up", () => "found");
    const model = scriptedModel([
      { calls: [{ tool: "look_up" }] },
      ({ request }) => (request.toolChoice ? { calls: [{ tool: "keelson_answer", input: { n: 1 } }] } : "one"),
    ]);
    const counter = agent({ name: "counter", model, tools: [lookUp] });
    const agent_hash = counter.hash;
    const nodes = [
      node("agent", "a", { agent_hash, output_schema: { type: "object", required: ["n"] } }),
      node("agent", "b", { agent_hash }),
      node("tool", "c", { tool: "look_up", input: { a: "$a", b: "$b" } }),
    ];
    const definition = graph({ name: "g", document: document(nodes, "a>b", "b>c"), definitions: [counter] });
    const { engine } = await started(definition, "count");
    expect(lookUp.inputs.at(-1)).toEqual({ a: { n: 1 }, b: "one" });
    expect((await engine.list()).runs).toHaveLength(1);
  });

  it("runs a workflow, an agent and a graph as children", async () => {
    const double = workflow({ name: "double", run: (_ctx, n) => n * 2 });
    const echo = saying("echo", ({ input }) => `${input}!`);
    const inner = chain("inner", { wrap: call(spy("wrap", (text) => ({ text }))) });
    const { state, engine } = await started(chain("g", { a: call(double), b: call(echo), c: call(inner) }), 21);
    expect(state.output).toEqual({ text: "42!" });
    expect((await engine.list({ parentId: "origin" })).runs.map(({ kind }) => kind)).toEqual([
      "graph",
      "agent",
      "workflow",
    ]);
  });
});

describe("a fold", () => {
  async function fold(scores, fields) {
    const next = spy("next", ({ pass }) => ({
      content: [],
      structuredContent: { pass: pass + 1, score: scores[pass] },
    }));
    const refine = { kind: "fold", body: "next", maxIterations: scores.length, stopWhen: "score >= 9", ...fields };
    const { run, state } = await started(chain("g", { refine }, { next: call(next) }), { pass: 0 });
    const converged = (await eventsOf(run)).find(({ kind }) => kind === "FoldConverged")?.payload;
    return { run, ...state, passes: next.inputs.length, ...converged };
  }
  const best = { join: { bestBy: "score" } };

  it.each([
    [[1, 9, 3], { join: "last" }, { output: { pass: 2 }, winner_index: 1, reason: "stop_when held" }],
    [[1, 2], { join: "all" }, { output: [{ score: 1 }, { score: 2 }], winner_index: 1 }],
    [[null, 5, 5, 4], best, { output: { pass: 2 }, winner_index: 1, reason: "max_iterations reached" }],
    [
      [5, 6, 4, 6, 9],
      { ...best, patience: 2 },
      { passes: 4, winner_index: 1, reason: "no improvement within patience" },
    ],
    [[1, 2], { join: "last", onBound: "fail" }, { error: { code: "FoldBoundExceeded" } }],
    [[null, true], best, { error: { code: "FoldNoComparableCandidate" } }],
  ])("joins the scores %j with %j", async (scores, fields, expected) => {
    expect(await fold(scores, fields)).toMatchObject(expected);
  });

  it("frames each pass, with no node events for its body", async () => {
    expect(await transcript((await fold([9], best)).run)).toEqual([
      ...["NodeEntered refine", "FoldIterationStarted refine 0", "ToolCallRequested next", "ToolCallCompleted"],
      ...["FoldIterationJoined refine 0", "FoldConverged refine", "NodeExited refine", "RunCompleted"],
    ]);
  });

  it("walks a subgraph in each pass, where a map has children of its own each time", async () => {
    const grow = spy("grow", (n) => n + 1);
    const body = chain("pass", { each: mapOf("grow") }, { grow: call(grow) });
    const refine = { kind: "fold", body, maxIterations: 3, stopWhen: "false", join: "last" };
    const { run, state } = await started(chain("g", { refine }), [0, 10]);
    expect(state.output).toEqual([3, 13]);
    expect(await transcript(run)).toContain("MapIterationJoined refine[2].each 1");
  });
});

it("repeats no write of any node kind, wherever it crashes", async () => {
  const [pay, notify] = [write("pay"), write("notify", () => ({ score: 1 }))];
  const definition = chain(
    "all-kinds",
    {
      gate: GATE,
      route: { kind: "agent", agent: saying("writer", ["text"]) },
      each: mapOf("pay", { over: "$input", concurrency: 2 }),
      refine: { kind: "fold", body: "notify", maxIterations: 2, stopWhen: "false", join: "all" },
    },
    { pay: call(pay), notify: call(notify) },
  );
  const report = await crashTest(definition, { input: [1, 2], answer: () => ({}) });
  expect(report.problems).toEqual([]);
  expect(report.baseline.output).toEqual([{ score: 1 }, { score: 1 }]);
  expect(report.points.length).toBeGreaterThan(20);
});
