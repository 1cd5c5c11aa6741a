import { KeelsonError } from "../log/errors.ts";

/** Milliseconds, or a number with a unit: "250ms", "30s", "5m", "2h", "7d". */
export type Duration = number | `${number}${"ms" | "s" | "m" | "h" | "d"}`;

const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };
const CENTURY_MS = 36_525 * 86_400_000;

export function toMs(duration: Duration | string): number {
  const ms = typeof duration === "number" ? duration : parse(String(duration));
  if (ms >= 0 && ms <= CENTURY_MS) return Math.ceil(ms);
  throw new KeelsonError("invalid_duration", {
    message: `"${duration}" is not a duration between zero and 100 years.`,
    hint: 'Give milliseconds as a number, or text such as "250ms", "30s", "5m", "2h" or "7d".',
  });
}

function parse(text: string): number {
  const [, amount, unit = ""] = /^(\d+(?:\.\d+)?) ?(ms|s|m|h|d)$/.exec(text.trim()) ?? [];
  return Number(amount) * (UNIT_MS[unit] ?? Number.NaN);
}
