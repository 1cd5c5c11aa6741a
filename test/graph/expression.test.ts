import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { holds, parseExpression } from "../../src/graph/expression.ts";

const test = (source, value) => holds(parseExpression(source), value);
const seeded = { seed: 20260301, numRuns: 300 };

describe("graph expressions", () => {
  it.each([
    ["total >= 2.5 && !(held || total > 10)", { total: 3, held: false }, true],
    ['rows.1.name == "a\\"b\\n"', { rows: [{}, { name: 'a"b\n' }] }, true],
    ["rows.0 == 1", { rows: { 0: 1 } }, false],
    ["rows.length == 1", { rows: [1] }, false],
    ["constructor != null", {}, false],
    ["absent != 1", {}, false],
    ["left == right", { left: { a: [1], b: 2 }, right: { b: 2, a: [1] } }, true],
    ["left == right", { left: new Date(1), right: new Date(2) }, false],
    ["id == 18446744073709551615", { id: 18446744073709551615n }, true],
    ["id == 18446744073709551614", { id: 18446744073709551615n }, false],
    ["face > text", { face: "😀", text: "\uffff" }, true],
    ["n <= n", { n: Number.NaN }, false],
  ])("%s on %o is %s", (source, value, result) => expect(test(source, value)).toBe(result));

  it.each([
    ["total = 5", 'found "=" at column 7'],
    ["name == 'a'", "double-quoted string"],
    ['name == "a\\u0041"', "unknown escape"],
    ["a.0.1", '"0.1"'],
    ["n > 1e3", '"e3"'],
    ["a.true", "a field name"],
    [`a${" || a".repeat(103)}`, "longer than 512"],
  ])("refuses %s and says why", (source, cause) => expect(() => parseExpression(source)).toThrow(cause));

  it("agrees with JavaScript on precedence and on integers", () => {
    const operand = fc.oneof(fc.constantFrom("x", "y"), fc.integer({ min: -3, max: 3 }).map(String));
    const comparison = fc.tuple(operand, fc.constantFrom("==", "!=", "<", "<=", ">", ">="), operand);
    const { tree } = fc.letrec((tie) => ({
      tree: fc.oneof(
        { maxDepth: 3 },
        comparison.map((parts) => parts.join(" ")),
        tie("tree").map((inner) => `!(${inner})`),
        fc.tuple(tie("tree"), fc.constantFrom("&&", "||"), tie("tree")).map((parts) => parts.join(" ")),
      ),
    }));
    const small = fc.integer({ min: -3, max: 3 });
    fc.assert(
      fc.property(tree, small, small, (source, x, y) => {
        expect(test(source, { x, y })).toBe(new Function("x", "y", `return ${source}`)(x, y));
      }),
      seeded,
    );
  });

  it("either refuses a text when it is parsed or gives a boolean for every value", () => {
    const token = fc.constantFrom("a", "b", ".", "0", "-1.5", '"s"', '"', "==", "<", "!", "&&", "(", ")", "null", " ");
    const value = fc.record({ a: fc.anything({ withBigInt: true, withMap: true }), b: fc.jsonValue() });
    fc.assert(
      fc.property(fc.array(token, { maxLength: 5 }), value, (tokens, input) => {
        let parsed;
        try {
          parsed = parseExpression(tokens.join(""));
        } catch (error) {
          return error.code === "invalid_expression";
        }
        return typeof holds(parsed, input) === "boolean";
      }),
      { ...seeded, numRuns: 2000 },
    );
  });
});
