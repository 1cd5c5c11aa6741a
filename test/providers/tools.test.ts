import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { tool, workflow } from "keelson";
import { compileFlow, flow, tools } from "keelson/flow";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { mayHaveApplied } from "../../src/flow/provider.ts";
import { openEngine } from "../support/engine.ts";
import { BLIND, folder, session, unmet } from "./support.ts";

const FILE_SERVER = createRequire(import.meta.url).resolve("@modelcontextprotocol/server-filesystem/dist/index.js");

describe("the tools provider", () => {
  it("passes the conformance suite", async () => {
    let writes = 0;
    const own = [
      tool({ name: "look", effect: "read", execute: (input) => input }),
      tool({ name: "add", execute: () => ++writes }),
      tool({ name: "hang", execute: () => new Promise(() => {}) }),
    ];
    const samples = {
      read: { action: "look" },
      write: { action: "add", count: () => writes },
      hang: { action: "hang" },
      echo: (text) => ({ action: "look", args: { text } }),
    };
    expect(await unmet(tools({ tools: own }), samples)).toEqual(BLIND);
  });

  it("parses arguments with the tool's schema, and refuses to call a write as readonly", async () => {
    const refund = tool({
      name: "refund",
      inputSchema: z.object({ cents: z.number().default(5) }),
      execute: (input, call) => [input, call.id],
    });
    const { output, call } = await session(tools({ tools: [refund] }));
    expect(await output("refund", {})).toEqual([{ cents: 5 }, "key-1"]);
    expect((await call("refund", { cents: "x" })).error.code).toBe("bind_arguments_invalid");
    expect((await call("refund", {}, { effect: "readonly" })).error.message).toContain("cannot be readonly");
  });

  it("settles a write that threw with the tool's own probe", async () => {
    const bank = new Map();
    const refund = tool({
      name: "refund",
      execute(_, call) {
        bank.set(call.id, "r-1");
        throw new Error("502");
      },
      reconcile: (_, call) => ({ fate: "completed", output: bank.get(call.id) }),
    });
    const { requestFor, send, fate } = await session(tools({ tools: [refund] }));
    const request = requestFor("refund", {});
    await expect(send(request)).rejects.toMatchObject({ name: "InDoubt" });
    expect((await fate(request)).outcome.result.output).toBe("r-1");
  });

  it("offers the tools of a real MCP server", async () => {
    const root = folder();
    const path = join(root, "note.txt");
    const {
      session: live,
      output,
      call,
    } = await session(tools({ mcp: [{ command: process.execPath, args: [FILE_SERVER, root] }] }));
    expect(live.attestation().device.actions.map(({ name }) => name)).toContain("write_file");
    await output("write_file", { path, content: "hi" });
    expect(readFileSync(path, "utf8")).toBe("hi");
    expect(await output("read_text_file", { path }, { effect: "readonly" })).toEqual({ content: "hi" });
    expect(mayHaveApplied(await call("move_file", { source: join(root, "none"), destination: join(root, "b") }))).toBe(
      true,
    );
  });

  it("refuses two actions of one name", () => {
    const twin = tool({ name: "twin", execute() {} });
    expect(() => tools({ tools: [twin, twin] })).toThrow('two actions named "twin"');
  });
});

describe("a flow on the tools provider", () => {
  async function calling(settings, action, args) {
    const providers = [tools(settings)];
    const step = `{ id: a, invoke: { action: ${action}, args: ${args} }, effect: mutating }`;
    const source = `flow: f\nprovider: tools\nsteps: [${step}]\noutputs: { got: { schema: {}, from: "\${{ steps.a.output }}" } }`;
    return flow(await compileFlow("f.flow.yaml", { providers, source }), { providers });
  }

  it("asks before a tool that needs approval, and sends it once for all runs with its key", async () => {
    const sent = [];
    const refund = tool({
      name: "refund",
      approval: true,
      idempotencyKey: "order",
      execute: ({ order }) => sent.push(order),
    });
    const definition = await calling({ tools: [refund] }, "refund", "{ order: A-17 }");
    const engine = await openEngine();
    for (const before of [[], ["A-17"]]) {
      const run = await engine.start(definition, {});
      const { requests } = await run.wait();
      if (before.length === 0) expect(requests).toMatchObject([{ kind: "approval" }]);
      expect(sent).toEqual(before);
      for (const { id } of requests) await run.resume(id, { approved: true });
      expect((await run.result()).outputs).toEqual({ got: 1 });
    }
    expect(sent).toEqual(["A-17"]);
  });

  it("runs a workflow as a child, and does not compile with a wrong argument for it", async () => {
    const double = workflow({ name: "double", inputSchema: z.object({ n: z.number() }), run: (_, { n }) => n * 2 });
    await expect(calling({ definitions: [double] }, "double", "{ n: two }")).rejects.toThrow('"n" of double must be');
    const run = await (await openEngine()).start(await calling({ definitions: [double] }, "double", "{ n: 2 }"), {});
    expect((await run.result()).outputs).toEqual({ got: 4 });
  });
});
