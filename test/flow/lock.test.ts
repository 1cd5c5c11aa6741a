import { describe, expect, it } from "vitest";
import { checkAttestations, lockProvider } from "../../src/flow/lock.ts";
import { formatLockfiles, readLockfiles } from "../../src/flow/lock-file.ts";
import { provider } from "../../src/providers/define/provider.ts";
import { compile, flowOf, folderOf, rejection, shop } from "./compile-support.ts";

const SOURCE = flowOf(["{ id: a, invoke: { action: shop.order, args: { sku: a } }, effect: mutating }"]);
const mail = (version) => provider({ name: "mail", version, actions: { "mail.send": { execute: () => null } } });

describe("capability locks", () => {
  it("accepts the target that the flow was compiled for, whenever it is asked", async () => {
    const flow = await compile(SOURCE);
    expect(flow.root.lockfileDigest).toBe(flow.lockfiles[0].digest);
    expect(checkAttestations(flow, [{ ...(await lockProvider(shop())), attestedAt: "later" }])).toBeUndefined();
  });

  it("shows how a target has drifted", async () => {
    const flow = await compile(SOURCE);
    const live = await lockProvider(
      shop({ actions: { "shop.buy": () => null }, schemas: { echo: { type: "array" } } }),
    );
    expect(() => checkAttestations(flow, [live])).toThrow(
      'The provider test no longer matches its lock:\n  ~ echo: inputSchema.type was "object", is "array"\n  + shop.buy is new\n  - shop.order is gone',
    );
  });

  it("pins each of several providers", async () => {
    const flow = await compile(SOURCE.replace("test", "[test, mail]"), { providers: [shop(), mail("1")] });
    const test = await lockProvider(shop());
    expect(checkAttestations(flow, [await lockProvider(mail("1")), test])).toBeUndefined();
    const newer = await lockProvider(mail("2"));
    expect(() => checkAttestations(flow, [test, newer])).toThrow('version was "1", is "2"');
  });

  it("compiles against a lockfile without asking the target", async () => {
    const live = shop();
    const lockfiles = [await lockProvider(shop({ actions: {} }))];
    expect((await rejection(compile(SOURCE, { providers: [live], lockfiles }))).message).toContain(
      'No action "shop.order"',
    );
    expect(live.counts.openSession).toBe(0);
  });

  it("never runs a flow that was checked against a manifest only", async () => {
    const [flow, live] = [await compile(SOURCE, { offline: true }), await lockProvider(shop())];
    expect(() => checkAttestations(flow, [live])).toThrow(expect.objectContaining({ code: "capability_drift" }));
  });

  it("refuses a protected action and a verb whose feature is missing", async () => {
    const lockfile = await lockProvider(shop());
    const actions = lockfile.device.actions.map((action) => ({ ...action, protection: "protected" }));
    const lockfiles = [{ ...lockfile, device: { ...lockfile.device, actions } }];
    expect((await rejection(compile(SOURCE, { lockfiles }))).message).toContain("is protected");
    const verbs = [{ verb: "observe", channel: "uiTree", actionName: "look", requiresFeature: "eyes.v1" }];
    const providers = (features) => [
      provider({ name: "test", verbs, features, actions: { look: { execute: () => null } } }),
    ];
    const looking = flowOf(["{ id: a, observe: {} }"]);
    expect((await rejection(compile(looking, { providers: providers([]) }))).message).toContain(
      "needs the feature eyes.v1",
    );
    expect((await compile(looking, { providers: providers(["eyes.v1"]) })).root.requiredFeatures).toEqual(["eyes.v1"]);
  });

  it("reads a lockfile back, unless it was edited", async () => {
    const lockfiles = [await lockProvider(shop()), await lockProvider(mail("1"))];
    const text = formatLockfiles(lockfiles);
    const path = folderOf({
      saved: `\ufeff${text.replaceAll("\n", "\r\n")}`,
      edited: text.replace("mail.send", "mail.burn"),
    });
    expect(await readLockfiles(path("saved"))).toEqual(lockfiles);
    await expect(readLockfiles(path("edited"))).rejects.toThrow("the digest of mail does not match");
  });
});
