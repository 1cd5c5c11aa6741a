import { assert, KeelsonError } from "../errors.ts";
import { canonicalJson } from "../json/canonical.ts";
import { type ExactJson, isExactObject } from "../json/exact.ts";
import { type AnyNumber, asInteger, formatFloat, isExactNumber, MAX_U64 } from "../json/number.ts";
import type { Json } from "../json/value.ts";
import { stringifyExact } from "../json/write.ts";
import { timeToNanos } from "./time.ts";

/** How one type is written to the wire, and checked when it is read from a log that we did not write. */
export interface Field<T> {
  write(value: T): string;
  read(value: ExactJson | undefined, path: string): T;
}

type OptionalField<T> = Field<T | undefined> & { optional: true };
type Shape = Record<string, Field<unknown> & { optional?: true }>;
export type TypeOf<F> = F extends Field<infer T> ? T : never;
type Flatten<T> = { [K in keyof T]: T[K] };
type StructOf<S extends Shape> = Flatten<
  { [K in keyof S as S[K] extends { optional: true } ? never : K]: TypeOf<S[K]> } & {
    [K in keyof S as S[K] extends { optional: true } ? K : never]?: TypeOf<S[K]>;
  }
>;

const MAX_U32 = 2 ** 32 - 1;

export function wrongField(path: string, expected: string, value: ExactJson | undefined): KeelsonError {
  const found = value === undefined ? "is missing" : `is ${stringifyExact(value).slice(0, 60)}`;
  return new KeelsonError("malformed_log", { message: `${path} must be ${expected}, but ${found}.` });
}

function scalar<T>(expected: string, write: (value: T) => string, read: (value: ExactJson) => T | undefined): Field<T> {
  return {
    write,
    read(value, path) {
      const result = value === undefined ? undefined : read(value);
      if (result === undefined) throw wrongField(path, expected, value);
      return result;
    },
  };
}

function isNumber(value: unknown): value is Exclude<AnyNumber, bigint> {
  return typeof value === "number" || isExactNumber(value);
}

function isIndex(value: unknown): boolean {
  return Number.isSafeInteger(value) && (value as number) > 0;
}

function unsigned(value: ExactJson, max: bigint | number): bigint | undefined {
  const integer = isNumber(value) ? asInteger(value) : undefined;
  return integer !== undefined && integer >= 0n && integer <= max ? integer : undefined;
}

function writeNumber(value: number): string {
  assert(Number.isFinite(Number(value)), `an event cannot hold the number ${value}`);
  return String(value);
}

const readNumber = (value: ExactJson): number | undefined => (isNumber(value) ? Number(value) : undefined);

export const string = scalar<string>("a string", JSON.stringify, (value) =>
  typeof value === "string" ? value : undefined,
);
export const boolean = scalar<boolean>("true or false", String, (value) =>
  typeof value === "boolean" ? value : undefined,
);
export const time = scalar<string>("an RFC 3339 time", JSON.stringify, (value) =>
  typeof value === "string" && timeToNanos(value) !== undefined ? value : undefined,
);
/** In an imported log it may hold ExactNumbers, which act as numbers and keep their spelling. */
export const json = scalar<Json>("a JSON value", stringifyExact, (value) => value as Json);
export const number = scalar<number>("a number", writeNumber, readNumber);
export const f64 = scalar<number>("a number", formatFloat, readNumber);
export const u64 = scalar<bigint>("an unsigned 64-bit integer", String, (value) => unsigned(value, MAX_U64));
/** A position or an index. One above 2^53 stays an ExactNumber. */
export const position = scalar<number>("an unsigned 64-bit integer", writeNumber, (value) =>
  isIndex(value) || unsigned(value, MAX_U64) !== undefined ? (value as number) : undefined,
);
export const u32 = scalar<number>(
  "an unsigned 32-bit integer",
  (value) => String(Math.min(Math.max(Math.round(value) || 0, 0), MAX_U32)),
  (value) => (unsigned(value, MAX_U32) === undefined ? undefined : Number(value)),
);
export const stringMap = scalar<Record<string, string>>("an object of strings", canonicalJson, (value) =>
  isExactObject(value) && Object.values(value).every((item) => typeof item === "string")
    ? (value as Record<string, string>)
    : undefined,
);

export function oneOf<const T extends string>(...names: T[]): Field<T> {
  return scalar<T>(
    `one of ${names.join(", ")}`,
    (name) => `"${name}"`,
    (value) => names.find((name) => name === value),
  );
}

export function listOf<T>(item: Field<T>): Field<T[]> {
  return {
    write: (values) => `[${values.map((value) => item.write(value)).join(",")}]`,
    read(value, path) {
      if (!Array.isArray(value)) throw wrongField(path, "an array", value);
      return value.map((element, index) => item.read(element, `${path}[${index}]`));
    },
  };
}

/** Written as `null` when absent. */
export function nullable<T>(field: Field<T>): Field<T | null> {
  return {
    write: (value) => (value === null ? "null" : field.write(value)),
    read: (value, path) => (value === null || value === undefined ? null : field.read(value, path)),
  };
}

/** Left out when absent. A `null` reads as absent, except in free JSON, where it is a value. */
export function optional<T>(field: Field<T>): OptionalField<T> {
  const nullIsValue = Object.is(field, json);
  return {
    optional: true,
    write: field.write,
    read: (value, path) =>
      value === undefined || (value === null && !nullIsValue) ? undefined : field.read(value, path),
  };
}

/** An object whose fields are written in the order of `shape`. Other keys are ignored both ways. */
export function struct<S extends Shape>(shape: S): Field<StructOf<S>> {
  const fields = Object.entries(shape).map(([key, field]) => ({
    key,
    field,
    first: `{"${key}":`,
    later: `,"${key}":`,
  }));
  return {
    write(value) {
      let text = "";
      for (const { key, field, first, later } of fields) {
        const item = (value as Record<string, unknown>)[key];
        if (item !== undefined) text += (text === "" ? first : later) + field.write(item);
        else if (!field.optional) assert(false, `an event lacks its field ${key}`);
      }
      return text === "" ? "{}" : `${text}}`;
    },
    read(value, path) {
      if (!isExactObject(value)) throw wrongField(path || "An envelope", "an object", value);
      const result: Record<string, unknown> = {};
      for (const { key, field } of fields) {
        const item = field.read(value[key], path ? `${path}.${key}` : key);
        if (item !== undefined) result[key] = item;
      }
      return result as StructOf<S>;
    },
  };
}
