// One definition of each kind, each of which writes, parks, and writes again. The stored fixtures were made with
// these, so they must not change.
import { fileURLToPath } from "node:url";

const FLOW = fileURLToPath(new URL("parked.flow.yaml", import.meta.url));

/** `keelson` is the package's exports, so that a minified copy can stand in. */
export async function parkedDefinitions(keelson, sent) {
  const { agent, graph, loadFlow, scriptedModel, tool, tools, workflow } = keelson;
  const sender = (name, effect, more) =>
    tool({
      name,
      effect,
      ...more,
      execute: (input, { id, idempotencyKey }) => sent.push([name, id, idempotencyKey]) && input,
    });
  const [reserve, book] = [sender("reserve", "write"), sender("book", "idempotent")];
  const pay = sender("pay", "write", { idempotencyKey: "order" });

  const child = workflow({
    name: "child",
    run: (ctx) => ctx.suspend({ reason: "Go on?" }).then(() => ctx.call(book, {})),
  });
  return [
    workflow({
      name: "workflow",
      version: 2,
      async run(ctx) {
        const held = await ctx.call(pay, { order: 7, big: 2n ** 70n, note: "x".repeat(300_000) });
        const before = [held.big, held.note.length, ctx.now(), ctx.uuid()];
        await Promise.all([ctx.child(child, null), ctx.sleep("1d")]);
        return [...before, (await ctx.call(pay, held)).order, await ctx.call(book, {})].map(String);
      },
    }),
    agent({
      name: "agent",
      model: scriptedModel([{ calls: [{ tool: "reserve" }] }, { calls: [{ tool: "book" }] }, "Booked."]),
      instructions: "Reserve, then book.",
      tools: [reserve, { ...book, approval: true }],
    }),
    graph({
      name: "graph",
      nodes: {
        reserve: { kind: "tool", tool: reserve },
        gate: { kind: "gate", prompt: "Go on?", approvalSchema: { type: "object" } },
        each: { kind: "map", over: "$input.items", concurrency: 2, body: "book" },
        book: { kind: "tool", tool: book },
      },
      edges: [
        ["reserve", "gate"],
        ["gate", "each"],
      ],
    }),
    await loadFlow(FLOW, { providers: [tools({ tools: [reserve, book] })] }),
  ];
}

export const INPUTS = { workflow: null, agent: "Go.", graph: { items: [1, 2] }, flow: {} };

/** Answers everything, and gives how each run ended and what was sent. */
export async function finishAll(keelson, store) {
  const sent = [];
  const clock = keelson.testClock({ start: new Date("2030-02-01") });
  const engine = await keelson.open({ store, clock, definitions: await parkedDefinitions(keelson, sent) });
  try {
    const ends = {};
    for (const id of Object.keys(INPUTS)) {
      const [request] = (await engine.run(id).state()).requests;
      await engine.run(id).resume(request.id, id === "flow" ? { decision: "yes" } : { approved: true });
      ends[id] = { request: request.id, output: await engine.run(id).result() };
    }
    return { ends, sent: sent.sort(), problems: (await engine.verify()).problems };
  } finally {
    await engine.close();
  }
}
