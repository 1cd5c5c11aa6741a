// A secret never reaches the store, and a codec encrypts what does, across a change of key.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { aesGcm, open, workflow } from "keelson";
import { memoryStore } from "keelson/testing";

const greet = workflow({
  name: "greet",
  run: (ctx, name: string) =>
    ctx.step("sign in", async (call) => `Hello ${name}, your token is ${await call.secret("TOKEN")}`, {
      effect: "read",
    }),
});

const store = await memoryStore();
const [oldKey, newKey] = [randomBytes(32), randomBytes(32)];
const before = await open({ store, codec: aesGcm([oldKey]), secrets: () => "made-up-token" });
await (await before.start(greet, "customer 17", { id: "greeting" })).result();
await before.close();

const after = await open({ store, codec: aesGcm([newKey, oldKey]) });
const greeting = await after.run("greeting").result();
console.log(greeting);
assert.equal(greeting, "Hello customer 17, your token is [secret TOKEN]");
assert(!JSON.stringify(await store.entries("greeting", 0, 10)).includes("customer"));
await after.close();
