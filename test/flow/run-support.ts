import { loadFlow } from "keelson/flow";
import { instanceOf, readFlowLog } from "keelson/log";
import { gate, world } from "../support/engine.ts";
import { testProvider } from "../support/test-provider.ts";
import { folderOf } from "./compile-support.ts";

/** Steps as objects. JSON is YAML, so a flow is written with JSON.stringify. */
export const act = (id, action, effect, args = {}, more = {}) => ({
  id,
  invoke: { action, args },
  effect,
  expect_schema: { type: "object" },
  ...more,
});
export const read = (id, args = {}, more = {}) => act(id, "echo", "readonly", args, more);
export const pay = (id, args = { cents: 500 }, more = {}) => act(id, "pay", "mutating", args, more);
export const x = (expression) => `\${{ ${expression} }}`;
export const holds = (expression) => ({ expect: [{ expr: x(expression) }] });
export const sees = (name, state = "visible") => ({ element: { name }, state });
export const confirm = (id, more = {}) => ({
  id,
  human: { mode: "confirm", prompt: "Go on?", decisions: ["go", "stop"] },
  timeout_ms: 60_000,
  ...more,
});
export const each = (id, items, steps) => ({ id, foreach: { in: x(items), as: "item", steps } });
export const when = (id, condition, then, otherwise) => ({ id, if: x(condition), then, else: otherwise });
export const listParam = (items) => ({ params: { items: { schema: { type: "array" }, default: items } } });

export const bank = (options = {}) =>
  testProvider({ ...options, actions: { pay: () => undefined, ...options.actions } });

/** `callees` are flows by name, called as "./NAME.flow.yaml". Each flow is its steps, or an object with them. */
export function define(main, { providers, callees = {}, name = "demo", ...options }) {
  const provider = providers.map(({ manifest }) => manifest.name);
  const files = Object.entries({ [name]: main, ...callees }).map(([flow, body]) => [
    `${flow}.flow.yaml`,
    JSON.stringify({ flow, provider, ...(Array.isArray(body) ? { steps: body } : body) }),
  ]);
  return loadFlow(folderOf(Object.fromEntries(files))(`${name}.flow.yaml`), { providers, ...options });
}

/** Starts a flow on a world of its own, and lets it run until it ends or parks. */
export async function started(
  main,
  { provider = bank(), others = [], callees, input, start, open, skip, vision } = {},
) {
  const { clock, store, ...processes } = await world({ skip });
  const providers = [provider, ...others];
  const edited = (flow, editedCallees = callees) => define(flow, { providers, vision, callees: editedCallees });
  const definition = await edited(main);
  const engine = await processes.open({ ...open, definitions: [definition] });
  const self = {
    clock,
    store,
    provider,
    definition,
    edited,
    engine,
    run: await engine.start(definition, input, start),
    rest: () => self.run.wait({ until: skip ? "person" : "parked" }),
    /** Answers the one open request. */
    async answer(value) {
      await self.run.resume((await self.run.state()).requests[0].id, value, { actor: "ops" });
      return self.rest();
    },
    async resume(options) {
      await self.run.continue(options);
      return self.rest();
    },
    async restart(definitions = [definition], options = {}) {
      await processes.kill(self.engine);
      self.engine = await processes.open({ ...open, ...options, definitions });
      self.run = self.engine.run(self.run.id);
    },
    log: () => logOf(self.run),
    payloads: async (type) => (await self.log()).map(({ payload }) => payload).filter((p) => p.type === type),
    /** The latest verdict of each step that has one. */
    verdicts: async () => Object.fromEntries(await self.at("verdictRecorded", ({ verdict }) => verdict.status)),
    exits: () => self.at("stepExited", ({ state }) => state),
    at: async (type, pick) =>
      (await self.log()).filter(({ payload }) => payload.type === type).map((e) => [placeOf(e), pick(e.payload)]),
  };
  return self;
}

/** As `started`, with `state` at its first rest. */
export async function ran(main, options) {
  const self = await started(main, options);
  return Object.assign(self, { state: await self.rest() });
}

/** Read as an import would, so every test also checks each event's wire form and that the log folds. */
export async function logOf(run) {
  const lines = [];
  for await (const { text } of run.events()) lines.push(text);
  return readFlowLog(lines.join("\n")).map(({ event }) => event);
}

export const placeOf = ({ runPath }) => instanceOf(runPath).replace(/^\w+\/?/, "");

/** An action that says when it has been reached, and then answers as `answer` does. By default it never answers. */
export function watched(answer = () => new Promise(() => {})) {
  const { opened: reached, open } = gate();
  const script = (...given) => {
    open();
    return answer(...given);
  };
  return { reached, script };
}
