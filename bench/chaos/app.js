// What the workers load. An order makes three writes: one with a probe, one with none, and one in a child run.
import { tool, workflow } from "keelson";

async function ask(method, key, { signal }) {
  return (await fetch(`${process.env.CHAOS_BANK}/${key}`, { method, signal })).json();
}

const charge = tool({
  name: "charge",
  effect: "write",
  // Together these outlast the longest freeze, after which a frozen worker's request may still arrive.
  timeout: "5s",
  reconcileAfter: "5s",
  execute: (key, call) => ask("POST", key, call),
  reconcile: async (key, call) =>
    (await ask("GET", key, call)) > 0 ? { fate: "completed", output: 1 } : { fate: "neverDispatched" },
});

const mail = tool({ name: "mail", effect: "write", execute: (key, call) => ask("POST", key, call) });

const ship = workflow({ name: "ship", run: (ctx, id) => ctx.call(charge, `${id}/ship`) });

export const order = workflow({
  name: "order",
  async run(ctx, id) {
    await ctx.step("look", (call) => ask("GET", id, call), { effect: "read", retry: { attempts: 10 } });
    await Promise.all([ctx.call(charge, `${id}/charge`), ctx.call(mail, `${id}/mail`)]);
    await ctx.sleep(Math.floor(ctx.randomFloat() * 500));
    await ctx.child(ship, id);
    return id;
  },
});

export const queues = { limited: { concurrency: 20 } };
