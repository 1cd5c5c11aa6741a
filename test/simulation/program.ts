import { workflow } from "keelson";

const CALLS = ["read", "idempotent", "write", "write", "probed", "probed", "keyed"];
export const SIGNALS = ["a", "b"];

/** A random tree of calls, waits, children and concurrency, as data. */
export function randomProgram(dice, depth = 2) {
  if (depth > 0 && dice.chance(0.5 + depth * 0.25)) {
    const parts = Array.from({ length: 2 + dice.below(2) }, () => randomProgram(dice, depth - 1));
    return { [dice.pick(["inTurn", "inTurn", "all", "all", "race", "child"])]: parts };
  }
  if (dice.chance(0.65)) return { call: dice.pick(CALLS), key: dice.below(2) };
  const timeout = dice.chance(0.5) ? 1000 + dice.below(40_000) : undefined;
  return dice.pick([
    { sleep: 200 + dice.below(60_000) },
    { ask: true, timeout },
    { signal: dice.pick(SIGNALS), timeout: 30_000 },
    { observe: true },
  ]);
}

/** Runs a program. Each call's input holds all that the code has seen so far, so any change of order diverges. */
export function interpreter(tools) {
  const definition = workflow({
    name: "program",
    async run(ctx, program) {
      const seen = [];
      const act = (node) => {
        if (node.inTurn)
          return node.inTurn.reduce((before, next) => before.then(() => perform(next)), Promise.resolve());
        if (node.all) return Promise.all(node.all.map(perform)).then(() => "all");
        if (node.race) return Promise.race(node.race.map(perform));
        if (node.child) return ctx.child(definition, { inTurn: node.child }).then(({ length }) => length);
        if (node.sleep) return ctx.sleep(node.sleep);
        if (node.ask) return ctx.suspend({ reason: seen.join(), timeout: node.timeout });
        if (node.signal) return ctx.signal(node.signal, { timeout: node.timeout });
        if (node.observe) return Promise.resolve(`${ctx.now().getTime()}/${ctx.random() % 100n}`);
        return ctx.call(tools[node.call], node.call === "keyed" ? { key: node.key } : { seen: seen.join() });
      };
      const perform = async (node) => {
        const outcome = await act(node).catch((error) => {
          if (error.code === "cancelled") throw error;
          return error.code ?? error.message;
        });
        return seen.push(outcome ?? "-");
      };
      try {
        await perform(program);
        return [...seen];
      } finally {
        await ctx.call(tools.idempotent, { seen: seen.join() }).catch(() => {});
      }
    },
  });
  return definition;
}
