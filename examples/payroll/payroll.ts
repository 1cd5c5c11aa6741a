// A gate, a map over 200 employees and a fold. The bank is a file that takes every payment it is sent.
import { appendFileSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { agent, type Graph, graph, tool } from "keelson";
import { scriptedModel } from "keelson/testing";
import { z } from "zod";

export const EMPLOYEES = 200;
const Employee = z.object({ month: z.string(), id: z.string(), cents: z.number().int() });
export type Entry = z.infer<typeof Employee> & { what: "payment" | "payslip"; key: string };

export function readLedger(file: string): Entry[] {
  const lines = readFileSync(file, { encoding: "utf8", flag: "a+" }).split("\n");
  return lines.filter(Boolean).map((line) => JSON.parse(line));
}

/** `onCall` hears of every call to the outside. */
export function payroll(ledger: string, onCall: () => void): Graph<{ month: string }> {
  async function send(entry: Entry): Promise<z.infer<typeof Employee>> {
    onCall();
    await sleep(2);
    appendFileSync(ledger, `${JSON.stringify(entry)}\n`);
    await sleep(2);
    return Employee.parse(entry);
  }

  const roster = tool({
    name: "roster",
    effect: "read",
    execute: ({ month }: { month: string }) => {
      return Array.from({ length: EMPLOYEES }, (_, index) => ({ month, id: `E${index}`, cents: 300_000 + index }));
    },
  });

  const pay = tool({
    name: "pay",
    effect: "write",
    inputSchema: Employee,
    execute: (employee, call) => send({ ...employee, what: "payment", key: call.idempotencyKey }),
    reconcile: (employee, call) =>
      readLedger(ledger).some(({ key }) => key === call.idempotencyKey)
        ? { fate: "completed", output: employee }
        : { fate: "neverDispatched" },
    // A write to a file cannot land after its process has died. Keep the default for a real bank.
    reconcileAfter: 0,
  });

  const payslip = tool({
    name: "payslip",
    effect: "idempotent",
    inputSchema: Employee,
    execute: (employee, call) => send({ ...employee, what: "payslip", key: call.idempotencyKey }),
  });

  const editor = agent({
    name: "editor",
    instructions: "Improve this notice to the staff, and score it from 0 to 100.",
    model: scriptedModel(({ input }) => {
      onCall();
      const score = Math.min((JSON.parse(input).score ?? 0) + 35, 100);
      const notice = score < 90 ? "Money sent." : "Your salary is on its way.";
      return { calls: [{ tool: "keelson_answer", input: { notice, score } }] };
    }),
  });

  const payOne = graph({
    name: "pay-one",
    nodes: { pay: { kind: "tool", tool: pay }, payslip: { kind: "tool", tool: payslip } },
    edges: [["pay", "payslip"]],
  });

  return graph({
    name: "payroll",
    inputSchema: z.object({ month: z.string() }),
    nodes: {
      roster: { kind: "tool", tool: roster },
      approve: { kind: "gate", prompt: "Pay everyone?", approvalSchema: z.object({ approved: z.literal(true) }) },
      pay_all: { kind: "map", over: "$roster", concurrency: 16, body: payOne },
      edit: { kind: "agent", agent: editor, outputSchema: z.object({ notice: z.string(), score: z.number() }) },
      refine: { kind: "fold", body: "edit", maxIterations: 5, stopWhen: "score >= 90", join: { bestBy: "score" } },
    },
    edges: [
      ["roster", "approve"],
      ["approve", "pay_all"],
      ["pay_all", "refine"],
    ],
  });
}
