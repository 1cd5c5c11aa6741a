import { agent, tool, workflow } from "keelson";
import { serve } from "keelson/server";
import { scriptedModel } from "keelson/testing";
import { expect, it, onTestFinished } from "vitest";
import { gate } from "../support/engine.ts";
import { openView, press, served, textOf, visit } from "./browser.ts";

export function following() {
  it("asks for the token, and follows a run under a base path through a restart of the server", async () => {
    const counter = workflow({
      name: "counter",
      async run(ctx) {
        for (;;) {
          const steps = await ctx.signal("more");
          for (let step = 0; step < steps; step++) await ctx.step(`count_${step}`, () => step, { effect: "read" });
        }
      },
    });
    const options = { token: "a-token-that-is-long-enough", basePath: "/ops" };
    const { engine, url, close } = await served([counter], options);
    const page = await visit(url, { expected: /status of (401|404|503)|net::ERR_/ });
    await page.getByLabel("Token").fill("wrong");
    await page.keyboard.press("Enter");
    await textOf(page.getByRole("alert")).toContain("does not accept this token");
    await page.getByLabel("Token").fill(options.token);
    await page.keyboard.press("Enter");
    await page.getByText("This store has no runs yet").waitFor();
    await page.goto(`${url}/#/runs/later`);
    await page.getByText("This store has no such run").waitFor();

    const run = await engine.start(counter, null, { id: "later" });
    await press(page, "Signal…");
    await page.getByLabel("Name").fill("more");
    await page.getByRole("textbox", { name: "Value" }).fill("1");
    await press(page, "Send");
    await page.getByRole("option", { name: /count_0 Read/i }).waitFor();
    await close();
    await page.getByText("The server does not answer").waitFor();
    await run.signal("more", 500);
    const again = await serve(engine, { ...options, port: Number(new URL(url).port) });
    onTestFinished(again.close);
    await textOf(page.locator(".list-head")).toBe("1,008 events");
    expect(await page.getByRole("option").count()).toBeLessThan(60);
    await page.getByRole("listbox").press("End");
    await textOf(page.getByRole("option", { selected: true })).toBe("1007 Signal more open");
    await page.getByLabel("Find in the log").fill("COUNT_499");
    await textOf(page.getByRole("option")).toMatch(/^1005 count_499 READ \d+ ms$/);

    await press(page, "Cancel…");
    await press(page, "Cancel the run");
    await textOf(page.locator(".run-title")).toMatch(/counter Cancelled$/);
    await page.close();
  });

  it("shows a reply as it is streamed, and a recorded prompt exactly as it was sent", async () => {
    const requests = [];
    const finish = gate();
    const script = scriptedModel(({ turn, request }) => {
      requests.push(request);
      return turn < 2 ? { calls: [{ tool: "look", input: { turn } }] } : "Nearly there, done.";
    });
    const holding = {
      transform: async (part, out) => out.enqueue(part.delta === "done." ? await finish.opened.then(() => part) : part),
    };
    const doStream = async (request) => ({
      stream: (await script.doStream(request)).stream.pipeThrough(new TransformStream(holding)),
    });
    const tools = [tool({ name: "look", effect: "read", execute: ({ turn }) => `seen ${turn}` })];
    const model = { ...script, doStream };
    const talker = agent({
      name: "talker",
      model,
      tools,
      instructions: "  Keep\n\tthis.",
      stream: true,
      recordPrompts: true,
    });
    const { engine, url } = await served([talker]);
    const run = await engine.start(talker, "Go");
    const page = await visit(`${url}/#/runs/${run.id}`, { permissions: ["clipboard-read", "clipboard-write"] });
    await openView(page, "Conversation");
    const last = page.locator(".message").last();
    await textOf(last).toMatch(/replying… Prompt Nearly there, ?$/);
    finish.open();
    await textOf(last).toMatch(/out Prompt Nearly there, done.$/);

    await press(last, "Prompt");
    expect(await page.getByRole("dialog").locator(".value").first().innerText()).toBe("  Keep\n\tthis.");
    await press(page, "Copy the whole request");
    const { messages, tools: offered } = JSON.parse(await page.evaluate(() => navigator.clipboard.readText()));
    expect(messages).toHaveLength(6);
    expect({ messages, offered }).toEqual(
      JSON.parse(JSON.stringify({ messages: requests[2].prompt, offered: requests[2].tools })),
    );
  });

  it("keeps every digit of an imported log", async () => {
    const { engine, url } = await served([]);
    const events = [
      '{"kind":"GraphRunStarted","payload":{"graph_hash":"sha256:00","input":{"id":18446744073709551615,"rate":1.0}}}',
      '{"kind":"RandomObserved","payload":{"value":18446744073709551614}}',
    ];
    const envelope = (event, seq) =>
      `{"run_id":"old","seq":${seq},"schema_version":1,"recorded_at":"2026-03-01T09:15:00Z","event":${event}}`;
    await engine.import(events.map(envelope).join("\n"));
    const page = await visit(`${url}/#/runs/old/timeline?event=1`);
    await textOf(page.getByRole("option").first()).toContain('{"id": 18446744073709551615, "rate": 1.0}');
    await textOf(page.getByRole("region", { name: "Details" })).toContain("value: 18446744073709551614");
    await openView(page, "Graph");
    await page.getByText("This graph cannot be drawn").waitFor();
  });
}
