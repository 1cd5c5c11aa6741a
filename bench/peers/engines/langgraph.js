import { join } from "node:path";
import { Annotation, END, MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import { SqliteSaver } from "@langchain/langgraph-checkpoint-sqlite";
import { sqliteDurability } from "./sqlite-durability.js";

export function connect({ dir }, step) {
  const checkpointer = SqliteSaver.fromConnString(join(dir, "langgraph.db"));
  const graphs = new Map();
  const build = (plan) => {
    const done = (state) => (plan.chat ? state.messages.length : (state.done ?? 0));
    const advance = (state) => {
      const output = step(plan, done(state));
      return plan.chat ? { messages: [{ role: "assistant", content: output }] } : { done: done(state) + 1, output };
    };
    return new StateGraph(
      plan.chat ? MessagesAnnotation : Annotation.Root({ done: Annotation(), output: Annotation() }),
    )
      .addNode("step", advance)
      .addEdge(START, "step")
      .addConditionalEdges("step", (state) => (done(state) < plan.steps ? "step" : END))
      .compile({ checkpointer });
  };
  const invoke = (input, id, plan) => {
    if (!graphs.has(plan)) graphs.set(plan, build(plan));
    const options = { configurable: { thread_id: id }, durability: "sync", recursionLimit: plan.steps + 2 };
    return graphs.get(plan).invoke(input, options);
  };
  return {
    run: (id, plan) => invoke(plan.chat ? { messages: [] } : { done: 0 }, id, plan),
    recover: (id, plan) => invoke(null, id, plan),
    durability: () => `durability "sync", ${sqliteDurability(checkpointer.db)} (its default)`,
    close: () => checkpointer.db.close(),
  };
}
