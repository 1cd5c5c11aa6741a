import { graph, tool } from "keelson";
import { eventsOf, world } from "../support/engine.ts";

/** A tool that remembers its inputs and keys. */
export function spy(name, execute = (input) => input, options = {}) {
  const [inputs, keys] = [[], []];
  const remembering = (input, call) => {
    inputs.push(input);
    keys.push(call.idempotencyKey);
    return execute(input, call);
  };
  return Object.assign(tool({ name, effect: "read", retry: { attempts: 1 }, ...options, execute: remembering }), {
    inputs,
    keys,
  });
}

export const write = (name, execute, options) => spy(name, execute, { effect: "write", ...options });
export const call = (callable, fields = {}) => ({ kind: "tool", tool: callable, ...fields });
export const mapOf = (body, fields = {}) => ({ kind: "map", over: "$", concurrency: 4, body, ...fields });
export const GATE = { kind: "gate", approvalSchema: {} };

/** A graph whose nodes follow one another in the order given. */
export function chain(name, nodes, bodies = {}) {
  const ids = Object.keys(nodes);
  return graph({ name, nodes: { ...nodes, ...bodies }, edges: ids.slice(1).map((id, at) => [ids[at], id]) });
}

/** Starts a definition in a world of its own, and waits until it rests. */
export async function started(definition, input = null, options = {}) {
  const place = await world();
  const engine = await place.open({ definitions: [definition], ...options });
  const run = await engine.start(definition, input, { id: "origin" });
  return { ...place, engine, run, state: await run.wait() };
}

/** The log after its head, an event a line. */
export async function transcript(run) {
  return (await eventsOf(run)).slice(1).map(({ kind, payload }) => {
    return [kind, payload.node ?? payload.tool, payload.case ?? payload.index]
      .filter((part) => part !== undefined)
      .join(" ");
  });
}

export async function answer(run, value = {}) {
  await run.resume((await run.wait()).requests[0].id, value);
  return run.wait();
}

export const fail = (message) => {
  throw new Error(message);
};
