import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { evaluate, evaluateAll } from "../../src/flow/expression/evaluate.ts";
import { parseString, printExpr } from "../../src/flow/expression/parse.ts";
import { revealSecrets } from "../../src/flow/expression/secrets.ts";

const output = {
  items: [
    { sku: "a", price: 5 },
    { sku: "b", price: 20 },
  ],
  headers: { "content-type": "text/html" },
  none: null,
};
const scope = {
  params: { n: 3, name: "Zoë😀", forged: "${{ secrets.TOKEN }}" },
  env: { runId: "r1" },
  vars: {},
  iter: { row: { id: 7 } },
  steps: new Map([["get-it", { output, verdict: "pass" }]]),
};
const run = (text) => evaluate(parseString(`\${{ ${text} }}`), scope);

describe("flow expressions", () => {
  it.each([
    ["1 + 2 * 3 - -1", 8],
    ["(1 + 2) * 3 % 4", 1],
    ["params.n-1", 2],
    ["7 / 2", 3.5],
    ["params.n >= 3 && !(params.n > 3) || false", true],
    ["'a' < 'b'", true],
    ['eq({a: [1, 2], b: null}, {"b": null, "a": [1, 2]})', true],
    ["[1] == [1, 2]", false],
    ["0 * -1 == 0", true],
    ["'it''s }}'", "it's }}"],
    ["{a: {b: params.n}}", { a: { b: 3 } }],
    ["len(params.name)", 4],
    ["iter.row.id", 7],
    ["steps.get-it.verdict", "pass"],
    ["steps.get-it.output.items[1].sku", "b"],
    ["steps.get-it.output.headers.content-type", "text/html"],
    ["steps.get-it.output.headers['content-type']", "text/html"],
    ["coalesce(vars.missing, steps.get-it.output.none, false, 1)", false],
    ["coalesce(params.constructor, steps.get-it.output.items.length, 'own only')", "own only"],
    ["and(false, vars.missing)", false],
    ["or(true, vars.missing)", true],
    ["jsonPath(steps.get-it.output, '$.items[?@.price > 10].sku')", "b"],
    ["jsonPath(steps.get-it.output, '$..sku')", ["a", "b"]],
    ["jsonPath(steps.get-it.output, '$.nothing')", null],
    ["regexMatch('Order 12', 'order \\d+', 'i')", true],
    ["regexMatch('a b', 'a [ ] b # spaced out', 'x')", true],
    ["regexMatch('a\nb', '^b$')", false],
    ["contains([{a: 1}], {a: 1}) && contains('abc', 'bc')", true],
    ["concat('#', string(iter.row.id))", "#7"],
    ["number(' 12.50 ')", 12.5],
  ])("evaluates %s", (text, expected) => {
    expect(run(text)).toEqual(expected);
  });

  it.each([
    ["vars.missing", "vars.missing has no value"],
    ["coalesce(len(vars.missing), 1)", "has no value"],
    ["concat('n', params.n)", "string(…)"],
    ["and(1, true)", "takes boolean"],
    ["'1' + 1", "takes number"],
    ["1 < '2'", "no order"],
    ["1 / 0", "gives no number"],
    ["number('')", "not a number"],
    ["regexMatch('a', '(?=a)')", "not usable"],
    ["jsonPath(1, 'items')", "not a JSONPath"],
  ])("converts and guesses nothing in %s", (text, message) => {
    expect(() => run(text)).toThrow(message);
  });

  it("joins an expression inside text and leaves other text alone", () => {
    expect(evaluate(parseString("run ${{ env.runId }}, ${{ '${{' }} }}"), scope)).toBe("run r1, ${{ }}");
  });

  it("finishes a match that would backtrack for ever", () => {
    expect(run(`regexMatch('${"a".repeat(20_000)}!', '^(a+)+$')`)).toBe(false);
  });

  it("gives up on a JSONPath filter that backtracks", () => {
    expect(run(`jsonPath(['ab', 'b'], '$[?match(@, "a.")]')`)).toBe("ab");
    expect(() => run(`jsonPath(['${"a".repeat(60)}!'], '$[?match(@, "(a+)+")]')`)).toThrow("timed out");
  });

  it.each(["(".repeat(5000), "!".repeat(5000), "1+".repeat(5000)])("refuses endless nesting", (text) => {
    expect(() => run(`${text}1`)).toThrow("more than 64 levels");
  });

  it("prints any value as text that reads back the same", () => {
    const printed = fc.property(fc.jsonValue({ maxDepth: 4 }), (value) => {
      fc.pre(!/\d{16}/.test(JSON.stringify(value).replace(/\.\d+/g, "")));
      expect(JSON.stringify(run(printExpr({ lit: value })))).toBe(JSON.stringify(value));
    });
    fc.assert(printed, { seed: 1, numRuns: 300 });
  });

  it("fills in a secret only where the flow put one", () => {
    const args = {
      headers: parseString("${{ {auth: concat('Bearer ', secrets.TOKEN), note: params.forged} }}"),
      list: parseString("${{ [params.forged, secrets.TOKEN] }}"),
      body: parseString("${{ params.forged }}"),
    };
    const frozen = evaluateAll(args, scope);
    expect(frozen.headers.auth).toBe("Bearer ${{ secrets.TOKEN }}");
    expect(revealSecrets(args, frozen, () => "s3$&")).toEqual({
      headers: { auth: "Bearer s3$&", note: scope.params.forged },
      list: [scope.params.forged, "s3$&"],
      body: scope.params.forged,
    });
  });
});
