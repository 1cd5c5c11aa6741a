import { tool } from "keelson";
import { vi } from "vitest";
import * as z from "zod";
import { eventsOf } from "../support/engine.ts";

export const PRICING = { inputPerMtok: 3, outputPerMtok: 15 };

export const until = (condition) => vi.waitUntil(condition, { timeout: 30_000, interval: 5 });

export async function payloadsOf(run, kind) {
  return (await eventsOf(run)).filter((event) => event.kind === kind).map(({ payload }) => payload);
}

export function refundTool(options = {}) {
  const sent = [];
  const execute = (input) => {
    sent.push(input);
    return { refunded: input.cents };
  };
  return { sent, refund: tool({ name: "refund", inputSchema: z.object({ cents: z.int() }), execute, ...options }) };
}

/** A model call that ends only when it is aborted. */
export const hang = ({ request: { abortSignal } }) =>
  new Promise((_resolve, reject) => abortSignal.addEventListener("abort", () => reject(abortSignal.reason)));
