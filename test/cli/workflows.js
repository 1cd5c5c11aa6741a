// Workflows for the command line's tests. Each effect is a line in a file of the working directory.
import { appendFileSync, existsSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { agent, tool, workflow } from "keelson";
import { scriptedModel } from "keelson/testing";

const effect = (text) => appendFileSync("effects", `${text}\n`);

/** Waits at a named point for as long as the file "hold-NAME" exists, and says that it is there. */
async function gate(name) {
  writeFileSync(`at-${name}`, "");
  while (existsSync(`hold-${name}`)) await sleep(10);
}

export const pay = workflow({
  name: "pay",
  run: async (ctx, kind = "write") => {
    await ctx.step("prepare", () => gate("prepare"), { effect: "read" });
    const charge = async (call) => {
      await gate("before");
      effect(`charge ${call.idempotencyKey}`);
      await gate("after");
      return "charged";
    };
    const receipt = await ctx.step("charge", charge, { effect: kind });
    await ctx.step("pause", () => gate("settled"), { effect: "idempotent" });
    await ctx.step("mail", () => effect("mail"));
    return receipt;
  },
});

export const review = workflow({
  name: "review",
  run: async (ctx, reason = "Ship it?") => {
    try {
      const schema = { type: "object", properties: { ship: { type: "boolean" } }, required: ["ship"] };
      const { ship } = await ctx.suspend({ reason, schema });
      await ctx.step("act", () => effect(ship ? "shipped" : "kept"));
      return { ship };
    } finally {
      await ctx.step("tidy", () => effect("tidied"));
    }
  },
});

export const both = workflow({
  name: "both",
  run: (ctx) => Promise.all([ctx.child(review, "First?"), ctx.child(review, "Second?")]),
});

export const parcel = workflow({
  name: "parcel",
  run: async (ctx) => {
    await ctx.sleep("50ms");
    const value = await ctx.signal("returned");
    await ctx.step("refund", () => effect(`refund ${value}`));
    await ctx.sleep("2h");
  },
});

export const values = workflow({
  name: "values",
  run: (ctx) =>
    ctx.step("make", () => [
      new Date(0),
      2n ** 70n,
      undefined,
      Number.NaN,
      -0,
      new Map([["a", 1]]),
      new Set([1]),
      new Uint8Array([1, 2]),
      { $keelson: "bigint", value: "1" },
    ]),
});

export const cycle = workflow({
  name: "cycle",
  run: (ctx) =>
    ctx.step("make", () => {
      effect("made");
      const order = { lines: [] };
      order.lines.push(order);
      return order;
    }),
});

export const echo = workflow({ name: "echo", run: (_ctx, input) => input });

export const careless = workflow({
  name: "careless",
  run: (ctx) =>
    ctx.step("forget", async () => {
      console.log("Chatter.");
      Promise.reject(new Error("Never awaited."));
      await sleep(10_000);
    }),
});

export const hoard = workflow({
  name: "hoard",
  run: async (ctx) => {
    for (let at = 0; at < 30; at++) {
      await ctx.step("send", () => effect(`sent ${at}`), { reconcile: () => ({ fate: "completed" }) });
      await ctx.step("fetch", () => String(at).repeat(40_000), { effect: "read" });
    }
    return "kept";
  },
});

export const talker = agent({
  name: "talker",
  stream: true,
  tools: [tool({ name: "look", effect: "read", execute: () => "nothing" })],
  model: scriptedModel([{ text: "Let me look.", calls: [{ tool: "look" }] }, "All\u001b[2J\tclear."]),
});

const halting = scriptedModel(["First second"]);

export const stutterer = agent({
  name: "stutterer",
  stream: true,
  model: {
    ...halting,
    async doStream(request) {
      const transform = async (part, controller) => {
        if (part.delta === "second") await gate("word");
        controller.enqueue(part);
      };
      return { stream: (await halting.doStream(request)).stream.pipeThrough(new TransformStream({ transform })) };
    },
  },
});

export const queues = { mail: { concurrency: 1 } };
