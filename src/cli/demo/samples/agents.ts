import { z } from "zod";
import { type Agent, agent } from "../../../agent/agent.ts";
import { tool } from "../../../tools/tool.ts";
import type { SampleClock } from "./clock.ts";
import { sampleModel } from "./model.ts";

const APPROVAL_ABOVE_DOLLARS = 500;

/** Its input names a booking, such as BK-2041, and a sum in dollars. */
export function claimsAgent(clock: SampleClock): Agent {
  const Booking = z.object({ booking: z.string() });
  const tools = [
    tool({
      name: "get_booking",
      description: "Looks up a booking.",
      effect: "read",
      inputSchema: Booking,
      execute: ({ booking }) => clock.take(180, { booking, cargo: "Glassware, 12 pallets", insured: true }),
    }),
    tool({
      name: "get_survey",
      description: "Reads the damage survey from the port of discharge.",
      effect: "read",
      inputSchema: Booking,
      execute: () => clock.take(640, { damaged_pallets: 2, cause: "Water got in through a door seal" }),
    }),
    tool({
      name: "pay_claim",
      description: "Pays a claim to the shipper.",
      effect: "write",
      inputSchema: Booking.extend({ dollars: z.number().min(0), method: z.enum(["transfer", "credit note"]) }),
      approval: ({ dollars }) => dollars > APPROVAL_ABOVE_DOLLARS,
      execute: ({ booking, dollars }) => clock.take(920, { payment: `PAY-${booking.slice(3)}`, dollars }),
    }),
    tool({
      name: "close_ticket",
      description: "Closes the claim's ticket.",
      effect: "idempotent",
      inputSchema: Booking,
      execute: () => clock.take(240, { status: "closed" }),
    }),
  ];
  const model = sampleModel(clock, ({ turn, input, results }) => {
    const booking = /BK-\d+/.exec(input)?.[0] ?? "BK-0000";
    const dollars = Number(/\$(\d+)/.exec(input)?.[1] ?? 100);
    const about = (...names: string[]) => names.map((name) => ({ tool: name, input: { booking } }));
    if (turn === 0)
      return { text: "I will check the booking and the survey.", calls: about("get_booking", "get_survey") };
    if (turn === 1) {
      const text = "The cargo was insured, and the survey blames a door seal on our container. The claim is valid.";
      return { text, calls: [{ tool: "pay_claim", input: { booking, dollars, method: "transfer" } }] };
    }
    const payment = results.find(({ tool: name }) => name === "pay_claim");
    if (payment?.isError) return { text: `The payment for ${booking} was not approved, so its ticket stays open.` };
    return turn === 2
      ? { calls: about("close_ticket") }
      : { text: `The claim on ${booking} is paid, and its ticket is closed.` };
  });
  const instructions =
    "You settle cargo claims. Check the booking and the survey before you pay, then close the ticket.";
  return agent({ name: "cargo-claims", instructions, tools, ...model });
}

const BERTH_WAIT_HOURS: Record<string, number> = { Rotterdam: 31, Antwerp: 14, Hamburg: 22, Felixstowe: 40, Gdansk: 9 };

/** Its input names ports. More than three use up its budget. */
export function researchAgent(clock: SampleClock): Agent {
  const congestion = tool({
    name: "port_congestion",
    description: "How long ships now wait for a berth.",
    effect: "read",
    inputSchema: z.object({ port: z.string() }),
    execute: ({ port }) => clock.take(700, { port, wait_hours: BERTH_WAIT_HOURS[port] ?? null }),
  });
  const model = sampleModel(clock, ({ turn, input }) => {
    const ports = Object.entries(BERTH_WAIT_HOURS).filter(([port]) => input.includes(port));
    const [next] = ports[turn] ?? [];
    if (next) return { text: `Checking ${next}.`, calls: [{ tool: congestion.name, input: { port: next } }] };
    const [best] = ports.toSorted(([, a], [, b]) => a - b);
    return { text: best ? `${best[0]} has the shortest wait, at ${best[1]} hours.` : "Name the ports to compare." };
  });
  const instructions = "Compare the ports that you are asked about, and recommend one.";
  return agent({ name: "port-research", instructions, tools: [congestion], budget: { costUsd: 0.08 }, ...model });
}
