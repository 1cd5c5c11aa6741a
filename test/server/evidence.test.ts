import { createHash } from "node:crypto";
import { expect, test } from "vitest";
import { bank, pay, ran, sees } from "../flow/run-support.ts";
import { world } from "../support/engine.ts";
import { node } from "../support/test-provider.ts";
import { echo, mounted, refusal } from "./support.ts";

test("a flow's report leads to its screenshots, and its IR is served", async () => {
  const provider = bank({ nodes: [node({ name: "Paid" })] });
  const { engine, run, state } = await ran([pay("pay", {}, { expect: [sees("Paid")] })], { provider });
  const { client, get } = mounted(engine);
  const report = await client.report(run.id);
  expect(report).toMatchObject({
    result: "pass",
    steps: [{ stepId: "pay", source: expect.stringContaining("demo.flow.yaml") }],
  });
  const { sha256 } = report.steps[0].observations.find(({ screenshot }) => screenshot).screenshot;
  const image = await client.evidence(sha256);
  expect(image.type).toBe("image/png");
  expect(
    createHash("sha256")
      .update(Buffer.from(await image.arrayBuffer()))
      .digest("hex"),
  ).toBe(sha256);
  expect((await client.document(state.definition)).root.flowId).toBe("demo");
  expect(await (await get(`/v1/runs/${run.id}/replay`)).json()).toMatchObject({ runId: run.id });
  expect(await client.log(run.id)).toHaveLength(state.length);
});

test.each(["<!doctype html><h1>Page</h1>", '<svg xmlns="http://www.w3.org/2000/svg"/>', "%PDF-1.7"])(
  "evidence that a browser could run is only ever a download: %s",
  async (content) => {
    const { open, store } = await world();
    const engine = await open();
    const { id } = await engine.start(echo, 1);
    const hash = createHash("sha256").update(content).digest("hex");
    await store.commit([{ type: "write", blobs: [{ hash, bytes: Buffer.from(content), runId: id }] }]);
    const { get } = mounted(engine);
    const response = await get(`/v1/evidence/${hash}`);
    expect(Object.fromEntries(response.headers)).toMatchObject({
      "content-type": "application/octet-stream",
      "content-disposition": expect.stringMatching(/^attachment/),
      "content-security-policy": expect.stringContaining("sandbox"),
      "x-content-type-options": "nosniff",
    });
    expect(await response.text()).toBe(content);
    expect(await refusal(get(`/v1/documents/${hash}`))).toEqual([404, "unknown_document"]);
  },
);
