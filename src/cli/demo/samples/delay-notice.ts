import { z } from "zod";
import { agent } from "../../../agent/agent.ts";
import { ANSWER_TOOL } from "../../../agent/offers.ts";
import { graph } from "../../../graph/graph.ts";
import type { Definition } from "../../../kernel/definition.ts";
import { tool } from "../../../tools/tool.ts";
import type { SampleClock } from "./clock.ts";
import { sampleModel } from "./model.ts";

const Delay = z.object({ voyage: z.string(), hours: z.number() });

const DRAFTS = [
  { text: "Your cargo is late.", score: 0.41 },
  { text: "Weather has delayed your cargo. It is rebooked on the next sailing, at no charge.", score: 0.88 },
  { text: "We regret to advise that, owing to adverse conditions, a revised schedule now applies.", score: 0.63 },
];

export function delayNotice(clock: SampleClock): Definition<z.infer<typeof Delay>> {
  const answer = (input: unknown) => ({ calls: [{ tool: ANSWER_TOOL, input }] });
  const assessor = agent({
    name: "assessor",
    instructions: "Say how late the voyage is, and which bookings miss their connection.",
    outputSchema: z.object({ hours: z.number(), bookings: z.array(z.string()) }),
    ...sampleModel(clock, ({ input }) => {
      const { hours } = Delay.parse(JSON.parse(input));
      return answer({ hours, bookings: ["BK-3110", "BK-3114", "BK-3127", "BK-3131", "BK-3140"] });
    }),
  });
  const editor = agent({
    name: "editor",
    instructions: "Write or improve the notice to shippers, and score it from 0 to 1.",
    outputSchema: z.object({ text: z.string(), score: z.number() }),
    ...sampleModel(clock, ({ input }) => answer(DRAFTS[DRAFTS.findIndex(({ text }) => input.includes(text)) + 1])),
  });
  const rebook = tool({
    name: "rebook",
    effect: "idempotent",
    execute: (booking: string) => clock.take(600, { booking, sailing: "V-219" }),
  });
  const email = tool({ name: "email_shippers", effect: "write", execute: () => clock.take(1100, { sent: 5 }) });
  const note = tool({
    name: "update_schedule",
    effect: "idempotent",
    execute: () => clock.take(200, { updated: true }),
  });
  return graph({
    name: "delay-notice",
    inputSchema: Delay,
    nodes: {
      assess: { kind: "agent", name: "Assess the delay", agent: assessor },
      triage: {
        kind: "branch",
        name: "How late?",
        cases: [
          { name: "major", when: "hours >= 24" },
          { name: "minor", when: "hours < 24" },
        ],
      },
      rebook_all: { kind: "map", name: "Rebook the cargo", over: "bookings", concurrency: 3, body: "rebook_one" },
      rebook_one: { kind: "tool", tool: rebook },
      draft: {
        kind: "fold",
        name: "Draft the notice",
        body: "edit",
        maxIterations: 3,
        stopWhen: "score >= 0.9",
        join: { bestBy: "score" },
      },
      edit: { kind: "agent", agent: editor },
      note: { kind: "tool", name: "Note the new time", tool: note },
      sign_off: {
        kind: "gate",
        name: "Sign off",
        prompt: "Send the delay notice to 5 shippers?",
        approvalSchema: z.object({ send: z.literal(true) }),
      },
      send: { kind: "tool", name: "Tell the shippers", tool: email, input: { text: "$draft.text" } },
    },
    edges: [
      ["assess", "triage"],
      ["triage", "rebook_all", "major"],
      ["triage", "draft", "major"],
      ["triage", "note", "minor"],
      ["rebook_all", "sign_off"],
      ["draft", "sign_off"],
      ["sign_off", "send"],
    ],
  });
}
