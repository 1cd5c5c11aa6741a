import { agent, graph, tool } from "keelson";
import { loadFlow, provider } from "keelson/flow";
import { scriptedModel } from "keelson/testing";
import { expect, it } from "vitest";
import { press, served, textOf, visit } from "./browser.ts";

const MARKUP = "<img class=planted src=x onerror=alert(1)>";
const DRAWING = '<svg xmlns="http://www.w3.org/2000/svg" class="planted" onload="alert(2)"/>';

export function markup() {
  it("stays text in every view, evidence included", async () => {
    const inputSchema = { type: "object", properties: { [MARKUP]: { enum: [MARKUP], description: MARKUP } } };
    const echo = tool({ name: "echo", approval: true, inputSchema, execute: () => MARKUP });
    const model = scriptedModel([{ text: MARKUP, calls: [{ tool: "echo", input: { [MARKUP]: MARKUP } }] }]);
    const talker = agent({ name: "talker", instructions: MARKUP, model, tools: [echo], recordPrompts: true });
    const drawn = graph({
      name: MARKUP,
      nodes: {
        constructor: { kind: "branch", name: MARKUP, cases: [{ name: MARKUP, when: "true" }] },
        talk: { kind: "agent", agent: talker },
      },
      edges: [["constructor", "talk", MARKUP]],
    });
    const fetchPage = (_args, call) =>
      [call.attach(MARKUP, "text/html"), call.attach(DRAWING, "image/svg+xml")] && MARKUP;
    const step = {
      id: "fetch",
      invoke: { action: "fetch", args: {} },
      effect: "readonly",
      expect: [{ expr: `\${{ steps.fetch.output == 'clean' }}` }],
    };
    const fetching = await loadFlow("fetching.flow.yaml", {
      providers: [
        provider({ name: "web", actions: { fetch: { outputSchema: { type: "string" }, execute: fetchPage } } }),
      ],
      source: JSON.stringify({ flow: "fetching", provider: "web", steps: [step] }),
    });
    const { engine, url } = await served([drawn, fetching]);
    await (await engine.start(drawn, MARKUP, { id: MARKUP, labels: { [MARKUP]: MARKUP } })).wait();
    await (await engine.start(fetching, {}, { id: "flow" })).wait();

    const page = await visit(url);
    const expectText = async (selector, text = MARKUP) => {
      await textOf(page.locator(selector)).toContain(text);
      expect(await page.locator(".planted").count()).toBe(0);
    };
    await expectText(".run-link");
    await expectText(".legend");
    await page.keyboard.press("i");
    await press(page, "Edit the input");
    await expectText(".editor");
    await page.getByRole("link", { name: MARKUP }).click();
    await expectText(".node");
    await expectText(".route-label");
    expect(await page.title()).toContain(MARKUP);
    await page.keyboard.press("2");
    await expectText(".line");
    await page.keyboard.press("3");
    await expectText(".message p");
    await press(page, "Prompt");
    await expectText("dialog");

    await page.goto(`${url}/#/runs/flow`);
    await expectText(".checks");
    for (const [type, text] of [
      [/text\/html/, MARKUP],
      [/image\/svg/, DRAWING],
    ]) {
      await press(page, type);
      await expectText("dialog .value", text);
      await page.keyboard.press("Escape");
    }
  });
}
