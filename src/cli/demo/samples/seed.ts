import type { Run } from "../../../engine/handle.ts";
import { open } from "../../../engine/open.ts";
import type { Definition } from "../../../kernel/definition.ts";
import { claimsAgent, researchAgent } from "./agents.ts";
import { ballastFlows } from "./ballast-flow.ts";
import { SampleClock } from "./clock.ts";
import { delayNotice } from "./delay-notice.ts";
import { LOST_INVOICE, payInvoice, REFUSED_INVOICE } from "./invoices.ts";

const MINUTE_MS = 60_000;
const DAY_MINUTES = 24 * 60;
/** How many claims came on each earlier day, the oldest first. */
const CLAIMS_BY_DAY = [2, 3, 1, 0, 2, 4, 3, 2, 3, 1, 1, 4, 3];

/** Fills a store with two weeks of a small shipping line's runs, and gives the definitions that carry them on. */
export async function seed(store: string): Promise<Definition[]> {
  const clock = new SampleClock();
  const [claims, research, invoices, notice] = [
    claimsAgent(clock),
    researchAgent(clock),
    payInvoice(clock),
    delayNotice(clock),
  ];
  const ballast = await ballastFlows(clock);
  const engine = await open({ store, clock, recover: "started", leaseMs: DAY_MINUTES * MINUTE_MS });

  const start = async (
    minutesAgo: number,
    definition: Definition,
    id: string,
    input: unknown,
    team: string,
  ): Promise<Run> => {
    clock.setBehind(minutesAgo * MINUTE_MS);
    const run = await engine.start(definition, input, { id, labels: { team } });
    await run.wait();
    return run;
  };
  const answer = async (minutesAgo: number, run: Run, value: unknown): Promise<void> => {
    clock.setBehind(minutesAgo * MINUTE_MS);
    for (const { id } of (await run.state()).requests) await run.resume(id, value, { actor: "duty-officer" });
    await run.wait();
  };
  const claim = (minutesAgo: number, number: number, dollars: number): Promise<Run> =>
    start(
      minutesAgo,
      claims,
      `claim-${number}`,
      `Two pallets of booking BK-${number} arrived wet. We claim $${dollars}.`,
      "claims",
    );
  const invoice = (minutesAgo: number, number: string, supplier: string, dollars: number): Promise<Run> =>
    start(minutesAgo, invoices, number, { invoice: number, supplier, dollars }, "finance");

  try {
    for (const [day, claimed] of CLAIMS_BY_DAY.entries()) {
      const minutesAgo = (CLAIMS_BY_DAY.length - day) * DAY_MINUTES;
      for (let index = 0; index < claimed; index++)
        await claim(minutesAgo - index, 1900 + 7 * day + index, 120 + 90 * index);
      if (day % 3 !== 1) await start(minutesAgo - 5, research, `ports-${day + 1}`, "Antwerp or Hamburg?", "planning");
      if (day % 4 === 1)
        await start(
          minutesAgo - 6,
          notice,
          `delay-V-${200 + day}`,
          { voyage: `V-${200 + day}`, hours: 5 },
          "operations",
        );
    }
    await invoice(310, REFUSED_INVOICE, "Pilot station", 940);
    await invoice(290, "INV-7718", "Tug operator", 3200);
    await answer(236, await claim(250, 2033, 780), { approved: true });

    const trim = await start(190, ballast.mistaken, "trim-V-217", {}, "deck");
    clock.setBehind(184 * MINUTE_MS);
    await trim.continue({ definition: ballast.corrected });
    await trim.wait();
    await answer(181, trim, { decision: "agree" });
    await answer(92, await start(95, notice, "delay-V-218", { voyage: "V-218", hours: 36 }, "operations"), {
      send: true,
    });

    await claim(48, 2041, 1840);
    await invoice(35, LOST_INVOICE, "Bunker supplier", 18_400);
    await start(
      22,
      research,
      "ports-north-range",
      "Compare Rotterdam, Antwerp, Hamburg, Felixstowe and Gdansk.",
      "planning",
    );
    await invoice(14, "INV-7740", "Dry dock", 64_000);
    await start(6, ballast.corrected, "trim-V-219", { percent: 70 }, "deck");
  } finally {
    clock.setBehind(0);
    await engine.close();
  }
  return [claims, research, invoices, notice, ballast.corrected];
}
