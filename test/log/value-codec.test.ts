import { deepStrictEqual } from "node:assert";
import fc from "fast-check";
import { fromWire, parseExact, toWire } from "keelson/log";
import { describe, expect, test } from "vitest";
import { KeelsonError } from "../../src/log/errors.ts";
import { showWire } from "../../src/log/value-codec-show.ts";

/** Through UTF-8 text, as in a store. */
const stored = (value) => fromWire(JSON.parse(Buffer.from(JSON.stringify(toWire(value))).toString()));
const nested = (depth, leaf) => Array.from({ length: depth }).reduce((inner) => [inner], leaf);

describe("a value that is stored and read back", () => {
  test.each([
    ["undefined", { top: undefined, list: [undefined, 1] }],
    ["odd numbers", [Number.NaN, -0, Number.POSITIVE_INFINITY, Number.NEGATIVE_INFINITY, -(2n ** 80n)]],
    ["collections", new Map<unknown, unknown>([[{ key: 1n }, new Set([new Date(5), undefined])]])],
    ["bytes", [Buffer.from("abc"), new Uint8Array([1, 2, 3]).subarray(1), new Float64Array([0.5]), new ArrayBuffer(2)]],
    ["many bytes", new Uint8Array(300_000).map((_, index) => index)],
    ["patterns and addresses", [/a\/b/giu, new URL("https://example.com/?q=1")]],
    ["any string or key", { "\ud800": "\udfff\0", "": "", ...JSON.parse('{"__proto__":{"admin":true}}') }],
    ["look-alikes", [{ $keelson: "bigint", value: "1" }, { __salvor_error: { $keelson: "undefined" } }]],
  ])("keeps %s", (_, value) => {
    deepStrictEqual(stored(value), value);
  });

  test("keeps an invalid date", () => expect(stored(new Date(Number.NaN)).getTime()).toBeNaN());

  test("equals the original, whatever it is", () => {
    const key = fc.oneof(fc.constantFrom("$keelson", "__salvor_suspend", "__proto__", "value", "toJSON"), fc.string());
    const kinds = { withBigInt: true, withMap: true, withSet: true, withTypedArray: true, key };
    const property = fc.property(fc.anything(kinds), (value) => deepStrictEqual(stored(value), value));
    fc.assert(property, { seed: 11, numRuns: 500 });
  });

  test("stays plain if it was plain, as a copy in the same key order", () => {
    const value = { z: [1, { a: null }], a: "x" };
    expect(JSON.stringify(toWire(value))).toBe(JSON.stringify(value));
    expect(toWire(value).z[1]).not.toBe(value.z[1]);
    expect(fromWire(value).z[1]).not.toBe(value.z[1]);
  });

  test("never passes for a recorded failure or suspension", () => {
    expect(toWire({ __salvor_error: {} })).not.toHaveProperty("__salvor_error");
    expect(toWire({ __salvor_suspend: {} })).not.toHaveProperty("__salvor_suspend");
  });

  test("keeps the data of a class instance, or what its toJSON gives", () => {
    class Order {
      placed = new Date(1);
      describe = () => "an order";
    }
    deepStrictEqual(stored([new Order(), { toJSON: () => 5n }]), [{ placed: new Date(1) }, 5n]);
  });

  test("may hold the same object twice", () => {
    const shared = { a: 1 };
    expect(stored([[shared], shared, [[shared]]])).toEqual([[shared], shared, [[shared]]]);
  });

  test.each([{ $keelson: "future", a: 1 }, { $keelson: "bigint", value: "x" }, { $keelson: "map" }])(
    "leaves the foreign marker %j alone",
    (json) => expect(fromWire(json)).toEqual(json),
  );
});

describe("an error that is stored and read back", () => {
  test("keeps its class, texts, code, data and causes", () => {
    const root = Object.assign(new RangeError("too far"), { code: "E_FAR", at: new Date(3) });
    const error = new AggregateError([new TypeError("one")], "all failed", { cause: root });
    const copy = stored(error);
    deepStrictEqual(copy, error);
    deepStrictEqual(copy.cause, root);
    expect([copy.stack, copy.errors[0].name]).toEqual([error.stack, "TypeError"]);
  });

  test("keeps the name of any other class, and an inherited code", () => {
    expect(stored(new DOMException("stop", "AbortError"))).toMatchObject({ name: "AbortError", code: 20 });
  });

  test("is still a KeelsonError", () => {
    const copy = stored(new KeelsonError("busy", { message: "Busy.", hint: "Wait.", details: { n: 1 } }));
    expect(copy).toBeInstanceOf(KeelsonError);
    expect(copy).toMatchObject({ code: "busy", message: "Busy.", hint: "Wait.", details: { n: 1 } });
  });

  test("loses only what cannot be encoded", () => {
    const error = Object.assign(new Error("no"), { status: 502, retry() {}, socket: { close() {} } });
    Object.defineProperty(error, "trap", { enumerable: true, get: () => JSON.parse("") });
    error.cause = error;
    expect({ ...stored(error) }).toEqual({ status: 502 });
  });

  test("encodes under an endless chain of causes", () => {
    const error = Array.from({ length: 2000 }).reduce((cause) => new Error("again", { cause }), new Error("first"));
    expect(stored(error).cause.message).toBe("again");
  });
});

describe("a value that cannot be stored", () => {
  const cycle = { orders: [{}] };
  cycle.orders[0]["the owner"] = cycle;

  test.each([
    [cycle, '$.orders[0]["the owner"]', /cycle/],
    [{ a: { run() {} } }, "$.a.run", /function/],
    [new Map([["k", Symbol()]]), "$.k", /symbol/],
    [[Promise.resolve()], "$[0]", /promise/],
    [nested(501, 1), `$${"[0]".repeat(500)}`, /500 levels/],
  ])("is refused with its path (%#)", (value, path, message) => {
    const refusal = { code: "unserializable", details: { path }, message: expect.stringMatching(message) };
    expect(() => toWire(value)).toThrow(expect.objectContaining(refusal));
  });

  test("includes one above 64 MiB, however it is divided, but not an error that carries one", () => {
    const megabyte = "x".repeat(2 ** 20);
    expect(toWire(Array(63).fill(megabyte))).toHaveLength(63);
    expect(() => toWire(Array(65).fill(megabyte))).toThrow("$[63] brings the whole to more than 64 MiB");
    expect(() => toWire({ file: new Uint8Array(2 ** 26) })).toThrow("$.file brings");
    expect(stored(Object.assign(new Error("big"), { body: new Uint8Array(2 ** 26) })).message).toBe("big");
  });

  test("does not include one at the depth limit", () => expect(stored(nested(500, 1))).toEqual(nested(500, 1)));
});

test("a wire value is shown on one line, much as JavaScript writes it", () => {
  const value = [new Date(0), 1n, undefined, -0, new Map([["a", new Set([1])]]), Buffer.from("ab"), new Error("a\nb")];
  expect(showWire(toWire(value))).toBe(
    '[Date(1970-01-01T00:00:00.000Z), 1n, undefined, -0, Map {"a" => Set {1}}, Buffer(2 bytes), Error("a\\nb")]',
  );
  expect(showWire(toWire({ $keelson: "undefined" }))).toBe('{"$keelson": "undefined"}');
  expect(showWire(parseExact('{"n":18446744073709551615}'))).toBe('{"n": 18446744073709551615}');
});
