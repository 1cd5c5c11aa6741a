import { appendFileSync, existsSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
import { workflow } from "keelson";

const note = (line) => appendFileSync("effects", `${line}\n`);

async function untilFile(name) {
  while (!existsSync(name)) await delay(20);
}

/** Its first write lasts until the test creates the file "go". */
export const transfer = workflow({
  name: "transfer",
  async run(ctx, { blocking = false } = {}) {
    await ctx.step("debit", async () => {
      note("debit");
      while (blocking && !existsSync("go")) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 20);
      await untilFile("go");
    });
    await ctx.step("credit", () => note("credit"));
  },
});

/** Waits for "go" in a call of the given effect, and then writes. */
export const batch = workflow({
  name: "batch",
  async run(ctx, effect) {
    const hold = () => {
      note(`${effect} ${ctx.runId}`);
      return untilFile("go");
    };
    await ctx.step("hold", hold, { effect });
    await ctx.step("finish", () => note(`finish ${ctx.runId}`));
  },
});
