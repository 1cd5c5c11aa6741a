import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { startShop } from "./shop.ts";

const { values } = parseArgs({
  options: { port: { type: "string", default: "4870" }, broken: { type: "boolean" }, slow: { type: "boolean" } },
});

const { url } = await startShop({
  port: Number(values.port),
  broken: values.broken,
  async onOrder({ id, items }) {
    console.log(`Order ${id}: ${items.join(", ")}`);
    if (!values.slow) return;
    console.log("Holding the answer for 30 s. Kill the run now.");
    await sleep(30_000);
  },
});
console.log(`The shop is at ${url}. Its orders are at ${url}/api/orders.`);
