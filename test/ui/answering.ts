import { agent, InDoubt, tool, workflow } from "keelson";
import { loadFlow, provider } from "keelson/flow";
import { scriptedModel } from "keelson/testing";
import { expect, it } from "vitest";
import { z } from "zod";
import { eventsOf } from "../support/engine.ts";
import { expectAccessible, press, served, textOf, visit } from "./browser.ts";

const REFUSED = /status of 4\d\d/;

const calling = (called) => workflow({ name: called.name, run: (ctx, input) => ctx.call(called, input) });

export function answering() {
  it("makes a form from a schema, and keeps what was typed when the answer is refused", async () => {
    const schema = z.object({
      code: z.string().regex(/^[A-Z]{3}$/),
      urgent: z.boolean(),
      limit: z.number().int().nullable().default(3),
      address: z.object({ street: z.string() }).optional(),
      lines: z.array(z.object({ sku: z.string(), weight: z.number() })),
      extra: z.record(z.string(), z.number()).optional(),
    });
    const order = workflow({ name: "order", run: (ctx) => ctx.suspend({ reason: "What is to be sent?", schema }) });
    const { engine, url } = await served([order]);
    const run = await engine.start(order, null, { id: "orders/2030 #1?" });
    const page = await visit(`${url}/#/runs/${encodeURIComponent(run.id)}`, { expected: REFUSED });
    await press(page, "Answer…");
    await page.getByLabel("code").fill("ab");
    await page.getByLabel("urgent").selectOption("No");
    for (const [index, sku] of ["wrong", "two\nlines"].entries()) {
      await press(page, "Add to lines");
      await page.getByLabel("sku").nth(index).fill(sku);
      await page.getByLabel("weight").nth(index).pressSequentially("-1.05");
    }
    await press(page, "Remove lines 1");
    await page.getByLabel("extra").fill("{a: 1}");
    await textOf(page.getByRole("dialog")).toContain("This is not JSON");
    await page.getByLabel("extra").fill('{"a": 9007199254740993}');
    await textOf(page.getByRole("dialog")).toContain("9007199254740993 would be rounded");
    await page.getByLabel("extra").fill('{"a": 1}');
    await page.getByLabel("limit").fill("9007199254740993");
    expect(await page.getByLabel("limit").evaluate((input) => input.validationMessage)).toContain("rounded");
    await page.getByLabel("limit").fill("3");
    await press(page, "Send the answer");
    await textOf(page.getByRole("alert")).toMatch(/code.*invalid_answer/);
    await expectAccessible(page);

    await page.getByLabel("code").fill("ABC");
    await press(page, "Send the answer");
    const lines = [{ sku: "two\nlines", weight: -1.05 }];
    expect(await run.result()).toEqual({ code: "ABC", urgent: false, limit: 3, lines, extra: { a: 1 } });
  });

  it("sends a write only on a click, and leaves alone what it cannot edit or what is decided elsewhere", async () => {
    const sent = [];
    const execute = (input) => sent.push(input);
    const pay = calling(tool({ name: "pay", approval: true, inputSchema: z.object({ cents: z.number() }), execute }));
    const book = calling(tool({ name: "book", approval: true, execute }));
    const ship = calling(
      tool({
        name: "ship",
        execute: (input, { attempt }) => (attempt === 1 ? Promise.reject(new InDoubt("no answer")) : execute(input)),
      }),
    );
    const { engine, url } = await served([pay, book, ship]);
    const starts = {
      rejected: [pay, { cents: 1 }],
      taken: [pay, { cents: 2 }],
      dated: [book, { on: new Date(0) }],
      lost: [ship, "crate"],
    };
    const runs = await Promise.all(
      Object.entries(starts).map(([id, [definition, input]]) => engine.start(definition, input, { id })),
    );
    const [, { requests }] = await Promise.all(runs.map((run) => run.wait()));
    const page = await visit(`${url}/#/inbox`);
    const card = (name) => page.getByRole("article", { name });

    await press(card("rejected"), "Edit the input");
    await card("rejected").getByLabel("cents").press("Enter");
    await card("rejected").getByLabel("Reason").fill("Too early");
    await engine.run("taken").resume(requests[0].id, { approved: false });
    await press(card("rejected"), "Reject");
    await textOf(card("taken")).toMatch(/^Closed elsewhere/);
    expect(await card("taken").getByRole("button", { name: "Approve" }).isDisabled()).toBe(true);
    await textOf(card("dated")).toMatch(/Date\(1970-01-01T00:00:00.000Z\).*cannot be edited here/);
    await press(card("dated"), "Approve");
    await engine.run("dated").result();
    await card("lost").getByLabel("It never arrived").check();
    await press(card("lost"), "Send it again");
    await engine.run("lost").result();

    expect(sent).toEqual([{ on: new Date(0) }, "crate"]);
    const { payload } = (await eventsOf(runs[0])).find(({ kind }) => kind === "Resumed");
    expect(payload).toMatchObject({ input: { approved: false, reason: "Too early" }, actor: "inspector" });
    await press(page, "Clear 4 closed");
    await textOf(page.getByRole("main")).toMatch(/^Inbox Record answers as Nothing needs a person/);
  });

  it("offers a run tree just enough budget for its next call, and names the child that asks", async () => {
    const pricing = { inputPerMtok: 0, outputPerMtok: 10 };
    const helper = agent({ name: "helper", model: scriptedModel(["Done."]), pricing, maxOutputTokens: 6170 });
    const parent = workflow({ name: "parent", run: (ctx) => ctx.child(helper, "Go") });
    const { engine, url } = await served([parent]);
    const run = await engine.start(parent, null, { budget: { costUsd: 0.01 } });
    const page = await visit(`${url}/#/inbox`);
    await textOf(page.getByRole("article")).toMatch(/for its child .* \$0.0617 needed, with a limit of \$0.01/);
    await press(page, "Raise to $0.08");
    expect(await run.result()).toBe("Done.");
  });

  it("previews an edited flow, and repeats its write only with consent", async () => {
    const posted = [];
    const providers = [provider({ name: "board", actions: { post: { execute: ({ text }) => posted.push(text) } } })];
    const version = (text) => {
      const announce = { id: "announce", invoke: { action: "post", args: { text } }, effect: "mutating" };
      const read = {
        id: "read",
        human: { mode: "confirm", prompt: "Is it up?", decisions: ["up", "missing"] },
        timeout_ms: 600_000,
      };
      return loadFlow("notice.flow.yaml", {
        providers,
        source: JSON.stringify({ flow: "notice", provider: "board", steps: [announce, read] }),
      });
    };
    const { engine, url } = await served([await version("Helo")]);
    const run = await engine.start("notice", {});
    await run.wait();
    engine.load(await version("Hello"));
    const page = await visit(`${url}/#/runs/${run.id}/alignment`);
    await textOf(page.getByRole("table")).toContain("announce Run again");
    expect(await page.getByRole("button", { name: "Carry on with the edit" }).isDisabled()).toBe(true);
    await page.getByRole("checkbox").check();
    await press(page, "Carry on with the edit");
    await textOf(page.getByRole("region", { name: "Alignment" })).toMatch(/^Carried on at event/);
    await run.wait();
    expect(posted).toEqual(["Helo", "Hello"]);
  });
}
