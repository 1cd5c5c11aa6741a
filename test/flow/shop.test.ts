import { readFileSync } from "node:fs";
import { describe, expect, it, onTestFinished } from "vitest";
import { PASSWORD, startShop } from "../../examples/shop/shop.ts";
import { quickWorkspace } from "../cli/support.ts";
import { shareChromium } from "../providers/one-chromium.ts";
import { chromiumPath } from "../support/chromium.ts";

const example = (name) => readFileSync(new URL(`../../examples/shop/${name}`, import.meta.url), "utf8");
const ORDER = example("order.flow.yaml");
const ADD_ITEM = example("add-item.flow.yaml");
const ACCEPT = ["--input", '{"decision":"accept"}'];

function edit(text, from, to) {
  expect(text).toContain(from);
  return text.replace(from, to);
}

async function openShop({ order = ORDER, addItem = ADD_ITEM, ...options } = {}) {
  const sh = quickWorkspace({ KEELSON_SECRET_SHOP_PASSWORD: PASSWORD });
  const shop = await startShop(options);
  onTestFinished(async () => void (await shop.close()));
  sh.write("order.flow.yaml", order);
  sh.write("add-item.flow.yaml", addItem);
  const target = ["--param", `shop=${shop.url}`, "--allow-host", new URL(shop.url).host];
  const command = ["run", "order.flow.yaml", "--id", "r", ...target];
  const report = async () => (await sh.keelson("report", "r", "--json")).json;
  return {
    sh,
    shop,
    report,
    start: () => sh.start(...command),
    run: (...more) => sh.keelson(...command, ...more),
    step: async (id) => (await sh.keelson("locate", "r", id, "--json")).json.steps[0],
    log: async () => (await sh.keelson("export", "r")).stdout.trim().split("\n").map(JSON.parse),
  };
}

const ONE_ITEM = ["--param", 'items=["tea"]'];

describe.skipIf(!chromiumPath)("the shop in Chromium", { timeout: 180_000 }, () => {
  shareChromium();

  it("holds one order after a kill right behind the click", async () => {
    let running: ReturnType<typeof start>;
    const { sh, shop, start, report } = await openShop({
      onOrder: () => running.child.kill("SIGKILL") && running.done,
    });
    running = start();
    expect((await running.done).signal).toBe("SIGKILL");

    expect(await sh.keelson("resume", "r")).toMatchObject({ code: 3, stdout: expect.stringContaining("you wanted?") });
    expect((await sh.keelson("resume", "r", ...ACCEPT)).code).toBe(0);
    expect(shop.orders).toEqual([{ id: 1, reference: "r", user: "clerk", items: ["tea", "mug", "pot"] }]);
    expect(await report()).toMatchObject({ result: "pass", segments: 3, outputs: { order: shop.orders[0] } });
    for (const file of ["keelson.db", "keelson.db-wal"]) expect(sh.read(file)).not.toContain(PASSWORD);
    expect((await sh.keelson("export", "r")).stdout).not.toContain(PASSWORD);
  });

  it("fails on a broken page, with its screenshot", async () => {
    const { sh, shop, run } = await openShop({ broken: true });
    expect((await run("--param", "items=[]")).code).toBe(1);
    expect(shop.orders).toEqual([]);

    const { steps, saved } = (await sh.keelson("locate", "r", "open_checkout", "--save", "seen", "--json")).json;
    expect(steps[0].assertions[0]).toMatchObject({ result: "fail", reason: expect.stringContaining("went wrong") });
    const screenshot = readFileSync(sh.path(saved.find((path) => path.endsWith(".png"))));
    expect(screenshot.subarray(1, 4).toString()).toBe("PNG");
    expect((await sh.keelson("report", "r", "--format", "html")).stdout).toContain(screenshot.toString("base64"));
  });

  it("ends unknown, though the order went through, when the evidence is lost", async () => {
    const { sh, shop, run, report } = await openShop();
    const lossy = `import { browser } from "keelson/flow";
      const real = browser({ allowHosts: ["127.0.0.1"] });
      const fetchEvidence = () => Promise.reject(new Error("disk full"));
      export default { ...real, openSession: async (request) => ({ ...(await real.openSession(request)), fetchEvidence }) };`;
    await run("--param", "items=[]", "--provider", sh.write("lossy.js", lossy));
    expect((await sh.keelson("resume", "r", ...ACCEPT)).code).toBe(2);
    const placing = (await report()).steps.find(({ stepId }) => stepId === "place_order");
    expect(placing).toMatchObject({
      result: "unknown",
      gaps: expect.arrayContaining([expect.objectContaining({ reason: "disk full" })]),
    });
    expect(shop.orders).toHaveLength(1);
  });

  it("passes a step whose assertion is corrected without touching the shop, and repeats a click only when named", async () => {
    const { sh, shop, run, step, log } = await openShop({ order: edit(ORDER, "value: placed", "value: shipped") });
    expect((await run(...ONE_ITEM)).code).toBe(1);
    const before = await log();
    sh.write("order.flow.yaml", ORDER);

    const requests = shop.requests.length;
    const judged = await sh.keelson("rejudge", "r", "order.flow.yaml", "--json");
    expect(judged.json.changes).toMatchObject([{ place: "place_order", before: "fail", after: "pass" }]);
    expect(await log()).toEqual(before);
    expect((await sh.keelson("resume", "r", "order.flow.yaml", "--stop-at", "looking")).code).toBe(3);
    expect(await step("place_order")).toMatchObject({
      result: "pass",
      executions: 1,
      superseded: [{ status: "fail" }],
      assertions: expect.not.arrayContaining([expect.objectContaining({ result: "fail" })]),
    });
    expect(shop.requests.length).toBe(requests);

    const corrected = await log();
    sh.write("order.flow.yaml", edit(ORDER, 'sku: "${{ iter.sku }}"', "sku: mug"));
    const refused = await sh.keelson("resume", "r", "order.flow.yaml");
    const consent = (refused.stdout + refused.stderr).match(/--allow-mutating-reexec \S+/g);
    expect(consent).toEqual([expect.stringContaining("add_item"), expect.stringContaining("place_order")]);
    expect([await log(), shop.requests.length]).toEqual([corrected, requests]);
    await sh.paste(`keelson resume r order.flow.yaml ${consent.join(" ")} --stop-at open_checkout`);
    expect(shop.requests.slice(requests).filter((line) => line.startsWith("POST"))).toEqual(["POST /items/mug"]);
  });

  it("keeps the inputs of a call that is repaired half way", async () => {
    const { sh, shop, run, log } = await openShop({
      addItem: edit(ADD_ITEM, "name: Add to cart }, state", "name: Buy }, state"),
    });
    expect((await run("--param", 'items=["pot","tea"]')).code).toBe(3);

    sh.write("add-item.flow.yaml", ADD_ITEM);
    expect((await sh.keelson("resume", "r", "order.flow.yaml")).stdout).toContain("you wanted?");
    const pushes = (await log()).map(({ payload }) => payload).filter(({ type }) => type === "callFramePushed");
    expect(pushes.map(({ frame, rebase }) => [frame.inputsSnapshot.sku, rebase])).toEqual([
      ["pot", undefined],
      ["pot", true],
      ["tea", undefined],
    ]);
    expect(shop.orders).toMatchObject([{ items: ["pot", "tea"] }]);
  });
});
