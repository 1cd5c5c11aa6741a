// Orders from a shop in Chromium, kills the run right after the click on "Place order", and resumes it.
import assert from "node:assert/strict";
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { PASSWORD, startShop } from "./shop.ts";

const here = (path: string): string => fileURLToPath(new URL(path, import.meta.url));
const folder = mkdtempSync(join(tmpdir(), "keelson-shop-"));
const env = { ...process.env, KEELSON_STORE: join(folder, "runs.db"), KEELSON_SECRET_SHOP_PASSWORD: PASSWORD };
let running: ChildProcess;

/** Gives the exit code, or the signal that ended the command. */
async function keelson(...args: string[]): Promise<number | string> {
  console.log(`\n$ keelson ${args.join(" ")}`);
  running = spawn(process.execPath, [here("../../bin/keelson.js"), ...args], { env, stdio: "inherit" });
  const [code, signal] = await once(running, "exit");
  return code ?? signal;
}

// The shop has taken the order, and the run dies before it hears so.
const shop = await startShop({ onOrder: () => running.kill("SIGKILL") && once(running, "exit") });
try {
  const target = ["--param", `shop=${shop.url}`, "--allow-host", new URL(shop.url).host];
  assert.equal(await keelson("run", here("order.flow.yaml"), "--id", "first", ...target), "SIGKILL");
  assert.equal(await keelson("resume", "first"), 3);
  assert.equal(await keelson("resume", "first", "--input", '{"decision":"accept"}'), 0);
  assert.equal(await keelson("report", "first", "--out", join(folder, "report.html")), 0);
  assert.equal(shop.orders.length, 1);
  console.log(`\nThe shop holds one order: ${JSON.stringify(shop.orders)}`);
} finally {
  await shop.close();
}
