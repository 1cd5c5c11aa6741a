// How long a run of 20,000 events takes to reach painted rows in Chromium: from a click in the list of runs, and from
// its address in a new tab with nothing cached.
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { graph, open, tool, workflow } from "keelson";
import { loadFlow, provider } from "keelson/flow";
import { serve } from "keelson/server";
import { chromium } from "playwright-core";
import { findChromium } from "../../dist/providers/browser/launch.js";

const EVENTS = 20_000;
const ROUNDS = 5;
const TARGET_MS = 1000;

const numbers = (length) => Array.from({ length }, (_, index) => index);
const order = (index) => ({ order: `A-${index}`, cents: index * 7, note: "Two pallets of glassware, insured." });
const lookUp = tool({ name: "look_up", effect: "read", execute: order });

const calls = workflow({
  name: "calls",
  async run(ctx, count) {
    for (const index of numbers(count)) await ctx.call(lookUp, index);
  },
});

const map = graph({
  name: "map",
  nodes: { each: { kind: "map", over: "$", concurrency: 100, body: "one" }, one: { kind: "tool", tool: lookUp } },
});

const FLOW = `flow: rounds
provider: orders
params: { items: { schema: { type: array }, required: true } }
steps:
  - id: each
    foreach:
      in: \${{ params.items }}
      as: item
      steps:
        - id: look_up
          invoke: { action: look_up, args: { item: "\${{ iter.item }}" } }
          effect: readonly
`;

export default async function inspector({ dir }) {
  const executablePath = await findChromium().catch(() => undefined);
  if (executablePath === undefined) {
    console.error("SKIPPING the inspector's figures: there is no Chromium.");
    return [];
  }
  const providers = [provider({ name: "orders", actions: { look_up: { execute: ({ item }) => order(item) } } })];
  const kinds = [
    ["run", calls, 9, "[role=option]", 20],
    ["workflow", calls, EVENTS / 2, "[role=option]", EVENTS],
    ["graph", map, numbers(EVENTS / 2), ".node", EVENTS],
    [
      "flow",
      await loadFlow("rounds.flow.yaml", { source: FLOW, providers }),
      { items: numbers(EVENTS / 4) },
      "[role=option]",
      EVENTS,
    ],
  ];
  const engine = await open({ store: join(dir, "runs.db") });
  const server = await serve(engine, { port: 0 });
  const browser = await chromium.launch({ executablePath });
  const figures = [];
  try {
    for (const [id, definition, input, selector, events] of kinds) {
      const { status, length } = await (await engine.start(definition, input, { id })).wait();
      if (status !== "completed" || length < events) throw new Error(`The ${id} is ${status} with ${length} events.`);
      const run = { id, selector, length };
      const clicked = await medians(browser, `${server.url}/#/runs`, run);
      const addressed = await medians(browser, `${server.url}/#/runs/${id}`, run);
      const timed = (name, value) => ({
        name,
        value,
        unit: "ms",
        ...(events === EVENTS && { target: `< ${TARGET_MS}`, met: value < TARGET_MS }),
      });
      figures.push(
        timed(
          `Open a ${id} of ${events.toLocaleString("en")} events from the list (median of ${ROUNDS})`,
          clicked.openMs,
        ),
        timed("  in a new tab", addressed.openMs),
        { name: "  move its scrubber by one event", value: clicked.scrubMs, unit: "ms" },
      );
    }
  } finally {
    await browser.close();
    await server.close();
    await engine.close();
  }
  return figures;
}

async function medians(...page) {
  const rounds = [];
  for (const _ of numbers(ROUNDS)) rounds.push(await measure(...page));
  const median = (key) => rounds.map((round) => round[key]).sort((a, b) => a - b)[ROUNDS >> 1];
  return { openMs: median("openMs"), scrubMs: median("scrubMs") };
}

async function measure(browser, url, run) {
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
  // Lets the tab before it finish closing.
  await delay(300);
  await page.addInitScript(timeInPage, run);
  await page.goto(url, { waitUntil: "commit" });
  const times = await page.evaluate(() => globalThis.times);
  await page.close();
  return times;
}

/** Runs in the page, whose clock starts with the navigation. */
function timeInPage({ id, selector, length }) {
  const painted = async (position) => {
    const label = `After event ${position.toLocaleString("en")} `;
    const shows = () =>
      document.querySelector(selector) && document.querySelector(".scrubber").textContent.includes(label);
    do await new Promise(requestAnimationFrame);
    while (!shows());
    await new Promise((done) => setTimeout(done));
    return performance.now();
  };
  const clickInList = async () => {
    const link = () => document.querySelector(`a[href$="/runs/${id}"]`);
    while (!link()) await new Promise(requestAnimationFrame);
    // A person reads the list first.
    await new Promise((done) => setTimeout(done, 500));
    link().click();
    return performance.now();
  };
  globalThis.times = (async () => {
    const startMs = location.hash === "#/runs" ? await clickInList() : 0;
    const openedMs = await painted(length - 1);
    document.querySelector("[aria-label='One event back']").click();
    return { openMs: openedMs - startMs, scrubMs: (await painted(length - 2)) - openedMs };
  })();
}
