import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { describe, expect, it } from "vitest";
import { verify } from "../../src/flow/verify/chain.ts";
import { serve } from "../providers/support.ts";
import { node } from "../support/test-provider.ts";

const PAGE = [
  node({ tag: "main", text: "Total: 12 € Pay Pay" }),
  node({
    tag: "p",
    parent: 0,
    role: "status",
    text: "Total: 12 €",
    attributes: { class: "sum big", "data-testid": "total" },
  }),
  node({ tag: "button", parent: 0, role: "button", name: "Pay", text: "Pay", identifier: "pay", enabled: false }),
  node({ tag: "button", parent: 0, role: "button", name: "Pay", text: "Pay", visible: false }),
];
const SCREENSHOT = Buffer.from("not really a picture");

function stored(nodes, more = {}) {
  const bytes = { shot: SCREENSHOT, tree: Buffer.from(JSON.stringify({ context: { contextKind: "web" }, nodes })) };
  const ref = (sha256, mediaType) => ({ sha256, localPath: "", asset: { id: sha256, uri: "", mediaType } });
  const tree = nodes ? { uiSnapshot: ref("tree", "application/json") } : { uiSnapshotOmission: "policy" };
  const observation = { observationId: "o", capturedAtMs: 0, screenshot: ref("shot", "image/png"), ...tree };
  return { observation, readEvidence: async (sha256) => bytes[sha256], ...more };
}

const assertion = (predicate, verifyVia = ["dom"], more = {}) => ({
  assertId: "a",
  predicate,
  verifyVia,
  onMissingInput: "unknown",
  ...more,
});
const is = (selector, state) => ({ type: "elementState", selector, state });
const text = (value, more = {}) => ({ value, mode: "exact", caseSensitive: false, ...more });
const reads = (selector, value, more?) => ({ type: "elementText", selector, match: text(value, more) });
const resultOf = async (predicate, material = stored(PAGE)) =>
  (await verify(assertion(predicate), material)).outcome.result;

/** A real provider client in front of a loopback server that always gives the same reply. */
async function visionSaying(content) {
  const server = await serve((_, response) =>
    response
      .writeHead(content === null ? 500 : 200)
      .end(JSON.stringify({ choices: [{ message: { role: "assistant", content }, finish_reason: "stop" }] })),
  );
  return { vision: createOpenAICompatible({ name: "local", baseURL: server.url })("eyes"), requests: server.requests };
}

describe("element assertions on a stored tree", () => {
  it("finds a name whose accents were saved decomposed", async () => {
    expect(await resultOf(is({ name: "Cafe\u0301" }, "absent"), stored([node({ name: "Caf\u00e9" })]))).toBe("fail");
  });

  it.each([
    [is({ role: "button" }, "present"), "pass"],
    [is({ role: "button" }, "absent"), "fail"],
    [is({ role: "dialog" }, "absent"), "pass"],
    [is({ role: "dialog" }, "visible"), "fail"],
    [is({ role: "button" }, "visible"), "fail"],
    [is({ identifier: "pay" }, "visible"), "pass"],
    [is({ identifier: "pay" }, "enabled"), "fail"],
    [is({ identifier: "pay", role: "link" }, "present"), "fail"],
    [is({ identifier: "total" }, "visible"), "pass"],
    [is({ css: "main > .sum.big + button" }, "visible"), "pass"],
    [is({ css: "button:last-child" }, "visible"), "fail"],
    [is({ css: "p", role: "button" }, "present"), "fail"],
    [is({ css: "[constructor]" }, "present"), "fail"],
    [is({ text: text("total", { mode: "contains" }) }, "visible"), "pass"],
    [reads({ role: "status" }, " total:  12 €"), "pass"],
    [reads({ role: "status" }, "total: 12 €", { caseSensitive: true }), "fail"],
    [reads({ role: "status" }, "12"), "fail"],
    [reads({ role: "status" }, "12", { mode: "contains" }), "pass"],
    [reads({ role: "status" }, " ", { mode: "contains" }), "fail"],
    [reads({ role: "button" }, "Pay"), "fail"],
    [is({ css: "p[" }, "absent"), "unknown"],
    [is({ css: "p:hover" }, "absent"), "unknown"],
    [is({ css: "p:focus" }, "absent"), "unknown"],
    [is({ role: "dialog", context: { contextKind: "native" } }, "absent"), "unknown"],
  ])("%j is %s", async (predicate, result) => {
    expect(await resultOf(predicate)).toBe(result);
  });

  it("says what it saw", async () => {
    expect((await verify(assertion(reads({ role: "status" }, "13")), stored(PAGE))).outcome).toEqual({
      assertId: "a",
      result: "fail",
      channel: "dom",
      reason: '{role: "status"} reads "Total: 12 €", expected "13"',
    });
  });

  it("does not guess at an attribute that the tree lacks", async () => {
    const material = stored([
      node({ role: null }),
      node({ role: "status", identifier: "s", visible: null, text: null }),
    ]);
    for (const predicate of [
      is({ role: "dialog" }, "absent"),
      is({ role: "status" }, "enabled"),
      is({ identifier: "s" }, "visible"),
      reads({ identifier: "s" }, "x"),
    ])
      expect(await resultOf(predicate, material)).toBe("unknown");
    expect(await resultOf(is({ role: "status" }, "present"), material)).toBe("pass");
  });

  it.each([
    ["nothing was observed", { ...stored(PAGE), observation: undefined }],
    ["no tree (policy)", stored(null)],
    ["not in the store", stored(PAGE, { readEvidence: async () => undefined })],
    ["not a UiTree", stored(PAGE, { readEvidence: async () => Buffer.from("null") })],
    ["disk gone", stored(PAGE, { readEvidence: () => Promise.reject(new Error("disk gone")) })],
  ])("is unknown, even for `absent`, when evidence is missing: %s", async (reason, material) => {
    expect((await verify(assertion(is({ role: "dialog" }, "absent")), material)).outcome).toEqual({
      assertId: "a",
      result: "unknown",
      reason: expect.stringContaining(reason),
    });
  });

  it("degrades a pass that only a later channel could give", async () => {
    const chained = assertion(is({ role: "status" }, "visible"), ["dom", "uiTree"]);
    expect(await verify(chained, stored(PAGE))).toMatchObject({ degraded: false, outcome: { channel: "dom" } });
    expect(await verify(chained, stored([node({ role: "status", tag: undefined })]))).toMatchObject({
      degraded: true,
      outcome: { result: "pass", channel: "uiTree" },
    });
  });
});

describe("vision", () => {
  const visual = assertion(
    { type: "visual", prompt: "The cart is empty", region: { x: 1, y: 2, width: 3, height: 4 } },
    ["vision"],
  );

  it("shows the model the stored screenshot, the claim and the region", async () => {
    const { vision, requests } = await visionSaying("YES\nIt is.");
    expect(await verify(visual, stored(null, { vision }))).toMatchObject({
      degraded: false,
      outcome: { result: "pass", channel: "vision" },
    });
    for (const part of [`data:image/png;base64,${SCREENSHOT.toString("base64")}`, "The cart is empty", "width"])
      expect(requests[0].body).toContain(part);
  });

  it.each([
    ["**No**. Two items.", "fail"],
    ["UNSURE", "unknown"],
    ["Yes and no", "unknown"],
    ["Nothing is in it", "unknown"],
    [null, "unknown"],
  ])("takes the reply %j as %s", async (reply, result) => {
    expect((await verify(visual, stored(PAGE, await visionSaying(reply)))).outcome.result).toBe(result);
  });

  it("is unknown with no model", async () => {
    expect((await verify(visual, stored(PAGE))).outcome).toMatchObject({
      result: "unknown",
      reason: expect.stringMatching(/^vision: no vision model is configured/),
    });
  });

  it("never overrules a tree, and stands in for a missing one as a degraded pass", async () => {
    const { vision, requests } = await visionSaying("YES");
    const chained = assertion(is({ role: "dialog" }, "visible"), ["vision", "dom"], {
      visionPrompt: "A dialog is open",
    });
    expect((await verify(chained, stored(PAGE, { vision }))).outcome).toMatchObject({ result: "fail", channel: "dom" });
    expect(requests).toEqual([]);
    expect(await verify(chained, stored(null, { vision }))).toMatchObject({
      degraded: true,
      outcome: { result: "pass" },
    });
  });
});
