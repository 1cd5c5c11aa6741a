import { createHash } from "node:crypto";
import fc from "fast-check";
import { canonicalJson, float, hashJson, parseExact, stringifyExact } from "keelson/log";
import { describe, expect, test } from "vitest";

const seeded = { seed: 7, numRuns: 300 };

describe("exact JSON", () => {
  test.each([
    "[1,1.0,1.50,1e3,-0,-0.0,18446744073709551615,-9223372036854775808,0.1000000000000000055]",
    '{"b":1,"10":{"9":1,"1":2},"2":"\\"3\\":"}',
    '{"__proto__":{"admin":true},"constructor":1}',
    '{"isLosslessNumber":true,"text":"1","toJSON":1}',
  ])("gives back %s", (text) => {
    expect(stringifyExact(parseExact(text))).toBe(text);
  });

  test("an exact number acts as a number for code that does not care", () => {
    expect(JSON.stringify(parseExact('{"a":1.0}'))).toBe('{"a":1}');
  });

  test.each([
    ['{"a":1,"a":2}', /Duplicate key/],
    ["1e999", /too large/],
    ["[".repeat(100_000), /nested too deeply/],
  ])("refuses what has no single meaning (%#)", (text, message) => {
    expect(() => parseExact(text)).toThrow(message);
  });

  test("agrees with JSON.parse on what JSON.stringify wrote", () => {
    const property = fc.property(fc.json(), (text) => {
      expect(parseExact(text)).toEqual(JSON.parse(text));
      expect(stringifyExact(parseExact(text))).toBe(text);
    });
    fc.assert(property, seeded);
  });
});

describe("canonical JSON", () => {
  test.each([
    ["1", "1"],
    ["1.0", "1.0"],
    ["1.20e2", "120.0"],
    ["-0", "-0.0"],
    ["0.00001", "0.00001"],
    ["0.000001", "1e-6"],
    ["15e15", "1.5e+16"],
    ["9999999999999998.0", "9999999999999998.0"],
    ["100000000000000000", "100000000000000000"],
    ["18446744073709551615", "18446744073709551615"],
    ["18446744073709551616", "1.8446744073709552e+19"],
    ["-9223372036854775808", "-9223372036854775808"],
    ["-9223372036854775809", "-9.223372036854776e+18"],
  ])("writes %s as %s", (text, canonical) => {
    expect(canonicalJson(parseExact(text))).toBe(canonical);
  });

  test("keeps a float apart from the equal integer", () => {
    expect(canonicalJson({ b: float(120), a: 120, c: undefined })).toBe('{"a":120,"b":120.0}');
  });

  test("sorts keys by their UTF-8 bytes", () => {
    const key = fc.string({ unit: fc.constantFrom("a", "1", "9", "é", "\uFFFD", "😀"), maxLength: 3 });
    const property = fc.property(fc.uniqueArray(key), (keys) => {
      const sorted = keys.toSorted((left, right) => Buffer.compare(Buffer.from(left), Buffer.from(right)));
      const text = canonicalJson(Object.fromEntries(keys.map((name) => [name, 0])));
      expect(text).toBe(`{${sorted.map((name) => `"${name}":0`)}}`);
    });
    fc.assert(property, seeded);
  });

  test("hashes a value alike before and after it is stored", () => {
    const property = fc.property(fc.json(), (text) => {
      const canonical = canonicalJson(parseExact(text));
      expect(canonicalJson(parseExact(canonical))).toBe(canonical);
      expect(hashJson(JSON.parse(text))).toBe(`sha256:${createHash("sha256").update(canonical).digest("hex")}`);
    });
    fc.assert(property, seeded);
  });
});
