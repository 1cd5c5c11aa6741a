import { isExactNumber } from "./number.ts";

/** The first whole number in what `parseExact` gave that would come back from JavaScript with other digits. */
export function findRounded(value: unknown): string | undefined {
  if (isExactNumber(value)) {
    const digits = String(value);
    return /^-?\d+$/.test(digits) && BigInt(digits) !== BigInt(Number(digits)) ? digits : undefined;
  }
  if (typeof value !== "object" || value === null) return undefined;
  return Object.values(value).map(findRounded).find(Boolean);
}
