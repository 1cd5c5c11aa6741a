import { assert } from "../errors.ts";

const BRAND = Symbol.for("keelson.ExactNumber");
const MIN_INTEGER = -(2n ** 63n);
export const MAX_U64 = 2n ** 64n - 1n;

/** A JSON number whose spelling a JavaScript number would lose, such as `1.0` or an integer above 2^53. */
export class ExactNumber {
  readonly text: string;

  constructor(text: string) {
    this.text = text;
  }

  get [BRAND](): true {
    return true;
  }

  valueOf(): number {
    return Number(this.text);
  }

  toJSON(): number {
    return this.valueOf();
  }

  toString(): string {
    return this.text;
  }
}

export type AnyNumber = number | bigint | ExactNumber;

export function isExactNumber(value: unknown): value is ExactNumber {
  return typeof value === "object" && value !== null && BRAND in value;
}

/** Marks a number as a float, so that 120 is written and hashed as `120.0`. */
export function float(value: number): ExactNumber {
  return new ExactNumber(formatFloat(value));
}

/** The value of a number written without fraction or exponent in -2^63..2^64-1. Every other number is a float. */
export function asInteger(value: AnyNumber): bigint | undefined {
  const text = String(value);
  if (Object.is(value, -0) || !/^(0|-?[1-9]\d{0,19})$/.test(text)) return undefined;
  const integer = BigInt(text);
  return integer >= MIN_INTEGER && integer <= MAX_U64 ? integer : undefined;
}

/** The shortest digits that read back as the same float, always with a fraction or an exponent. */
export function formatFloat(value: number): string {
  assert(Number.isFinite(value), `JSON cannot hold ${value}`);
  if (value === 0) return Object.is(value, -0) ? "-0.0" : "0.0";
  const size = Math.abs(value);
  if (size < 1e-5 || size >= 1e16) return value.toExponential();
  return Number.isInteger(value) ? `${value}.0` : String(value);
}
