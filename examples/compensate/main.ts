// Cancelling a trip cancels its bookings, and each undoes itself in `finally`.
import assert from "node:assert/strict";
import { open, workflow } from "keelson";
import { memoryStore } from "keelson/testing";

const held = new Set<string>();

const booking = workflow({
  name: "booking",
  async run(ctx, what: string) {
    let isConfirmed = false;
    // The hold is inside the `try`, because a cancel can come while it is in flight.
    try {
      await ctx.step("hold", () => void held.add(what));
      await ctx.suspend({ reason: `Confirm the ${what}?` });
      isConfirmed = true;
    } finally {
      if (!isConfirmed) await ctx.step("release", () => held.delete(what), { effect: "idempotent" });
    }
  },
});
const trip = workflow({
  name: "trip",
  run: (ctx) => Promise.all([ctx.child(booking, "flight"), ctx.child(booking, "hotel")]),
});

const engine = await open({ store: await memoryStore() });
const run = await engine.start(trip);
await run.wait();
console.log("Held:", held);

await run.cancel({ reason: "plans changed" });
const { status } = await run.wait();
console.log(`The trip is ${status}. Held:`, held);
assert.deepEqual([status, held.size], ["cancelled", 0]);
await engine.close();
