import { browser, compileFlow, http } from "keelson/flow";
import { describe, expect, it } from "vitest";
import { compile, flowOf, folderOf, rejection, shop } from "./compile-support.ts";

const PARAMS = "params: { n: { schema: { type: number } }, name: { schema: { type: string } } }\n";
const order = (args, rest = "") => `{ id: a, invoke: { action: shop.order, args: ${args} }, effect: mutating${rest} }`;
const binding = (expression) => `{ id: z, let: { v: "\${{ ${expression} }}" } }`;
const echo = "{ id: a, invoke: { action: echo }, effect: readonly }";
const human = (question) => `{ id: a, human: { prompt: Go, timeout_ms: 5, ${question} } }`;

describe("diagnostics", () => {
  it("give the place, the line and the likely word", async () => {
    const error = await rejection(compile(flowOf(["id: a\n    invoke: { action: shop.ordr }\n    effect: mutating"])));
    expect(error.message).toBe(`demo.flow.yaml does not compile.

demo.flow.yaml:5:23: error RF4002: No action "shop.ordr" is offered by test.
  5 |     invoke: { action: shop.ordr }
    |                       ^^^^^^^^^
  Did you mean "shop.order"?
  If it was added after the flow was locked, run \`keelson lock\` again.`);
    expect(error.details.diagnostics).toMatchObject([
      {
        stage: "bind",
        severity: "error",
        span: { startLine: 5, startCol: 23, endCol: 32 },
        candidates: ["shop.order"],
      },
    ]);
  });

  it("point inside an expression", async () => {
    const [{ sourceLine, span }] = (await rejection(compile(flowOf([binding("1 + params.m")], PARAMS)))).details
      .diagnostics;
    expect(sourceLine.slice(span.startCol - 1, span.endCol - 1)).toBe("params.m");
  });

  it("list every fault of the first failing stage, and no later one", async () => {
    const { details } = await rejection(
      compile(flowOf(["{ id: a, tapp: {} }", binding("vars.x"), "{ id: c, observe: {}, expct: [] }"])),
    );
    expect(details.diagnostics.map(({ candidates }) => candidates)).toEqual([["tap"], ["expect"]]);
  });

  it.each([
    ["RF2001", '"effect" is missing', ["{ id: a, invoke: { action: echo } }"]],
    ["RF2001", 'Did you mean "mutating"', ["{ id: a, invoke: { action: echo }, effect: mutatng }"]],
    ["RF2001", "Remove the quotes", ['{ id: a, observe: {}, timeout_ms: "500" }']],
    ["RF2001", "Put quotes around it", ["{ id: a, set_value: { element: { name: Zip }, value: 1234 } }"]],
    ["RF2001", '"id" is not usable', ["{ id: 'a:b', observe: {} }"]],
    ["RF2001", "tap is always mutating", ["{ id: a, tap: { element: { name: Go } }, effect: readonly }"]],
    ["RF2001", "not one assertion", ["{ id: a, expect: [{ element: { role: x } }] }"]],
    ["RF2001", '"timeout_ms" is missing', ["{ id: a, human: { mode: judge, prompt: Go } }"]],
    ["RF2001", "two decisions", [human("mode: confirm, decisions: [only]")]],
    ["RF2001", "needs expect_schema", [human("mode: provideInput")]],
    ["RF2001", '"max_triggers" is missing', ["{ id: a, observe: {}, on_fail: { abort: {} } }"]],
    ["RF2001", "exactly one of", ["{ id: a, observe: {}, on_fail: { abort: {}, continue: {}, max_triggers: 1 } }"]],
    [
      "RF2001",
      "Only on_error",
      ["{ id: a, observe: {}, on_fail: [{ abort: {}, max_triggers: 1, error_classes: [target_stale] }] }"],
    ],
    ["RF2001", "never in doubt", ["{ id: a, observe: {}, reconcile: { invoke: { action: echo }, completed: true } }"]],
    ["RF2001", '"from" is missing', [echo], "outputs: { x: { schema: {} } }"],
    ["RF2002", 'Did you mean "identifier"', ["{ id: a, tap: { element: { identifer: go } } }"]],
    ["RF2002", "is reserved", [echo], "secrets: { TOKEN: x }"],
    ["RF2003", "both tap and let", ["{ id: a, tap: {}, let: {} }"]],
    ["RF2003", "does nothing", ["{ id: a }"]],
    ["RF2004", "Expected a comma or )", [binding("eq(1 2)")]],
    [
      "RF2004",
      "Only expr can hold one",
      ['{ id: a, expect: [{ element: { name: "${{ params.name }}" }, state: visible }] }'],
    ],
    ["RF2005", "uses itself", ["{ id: a, m: {} }"], "macros: { m: { steps: [{ id: b, m: {} }] } }"],
    ["RF2005", "needs x", ["{ id: a, m: {} }"], "macros: { m: { params: [x], steps: [{ id: b, observe: {} }] } }"],
    ["RF2007", "not a usable JSON Schema", ["{ id: a, observe: {}, expect_schema: { type: objct } }"]],
    ["RF3001", "already has the id a", [echo, `{ id: b, if: true, then: [${echo}] }`]],
    ["RF3001", "set only once", ["{ id: a, let: { v: 1 } }", binding("2")]],
    ["RF3002", 'Did you mean "name"', [binding("params.nme")]],
    ["RF3002", "Write params.name", [binding("name")]],
    ["RF3002", "not the process environment", [binding("env.HOME")]],
    ["RF3002", "no result at this point", [binding("steps.a.output"), echo]],
    [
      "RF3002",
      "no result at this point",
      [`{ id: b, if: true, then: [${echo}], else: [${binding("steps.a.verdict")}] }`],
    ],
    [
      "RF3002",
      "no result at this point",
      [`{ id: b, foreach: { in: [1], as: i, steps: [${echo}] } }`, binding("steps.a.output")],
    ],
    [
      "RF3002",
      "no verdict to read here",
      ["{ id: a, observe: {}, expect: [{ expr: \"${{ steps.a.verdict == 'pass' }}\" }] }"],
    ],
    ["RF3002", "expect_schema on a", [echo, binding("steps.a.output.total")]],
    [
      "RF3002",
      "belongs to a macro",
      ["{ id: b, m: {} }", binding("steps.b:a.output")],
      `macros: { m: { steps: [${echo}] } }`,
    ],
    [
      "RF3002",
      "through the macro m on line 4",
      ["{ id: b, m: {} }"],
      `macros: { m: { steps: [${binding("iter.x")}] } }`,
    ],
    ["RF3003", "goes inside ${{ }}", [`{ id: b, if: params.n > 1, then: [${echo}] }`]],
    ["RF3003", "of type array", [`{ id: b, foreach: { in: "\${{ params.n }}", as: i, steps: [${echo}] } }`]],
    ["RF3003", "compares number with string", [binding("params.n == '200'")]],
    ["RF3003", "write string(…)", ['{ id: a, let: { v: "#${{ params.n }}" } }']],
    ["RF3003", 'Did you mean "concat"', [binding("concatt('a')")]],
    ["RF3003", "takes 1 argument, not 2", [binding("len('a', 'b')")]],
    ["RF3003", "RE2 syntax", [binding("regexMatch('a', '(')")]],
    ["RF3003", "written out", [binding("jsonPath(1, params.name)")]],
    ["RF4003", 'Did you mean "sku"', [order("{ skuu: a }")]],
    ["RF4003", 'needs "sku"', [order("{}")]],
    ["RF4003", "must be >= 1", [order('{ sku: "${{ params.name }}", count: 0 }')]],
    ["RF4003", "Remove the quotes", [order('{ sku: a, count: "2" }')]],
    ["RF4003", 'Did you mean "express"', [order("{ sku: a, speed: expres }")]],
    ["RF4003", "must be string, not number", [order('{ sku: a, address: { city: "${{ params.n }}" } }')]],
    ["RF4003", 'Did you mean "city"', [order('{ sku: a, address: { citty: "${{ params.name }}" } }')]],
    ["RF4004", "with css", ["{ id: a, tap: { element: { name: Go }, locate_via: [dom] } }"]],
    ["RF4004", "in the order", ["{ id: a, tap: { element: { css: b }, locate_via: [uiTree, dom] } }"]],
    [
      "RF4004",
      "needs a prompt",
      ["{ id: a, expect: [{ element: { role: x }, state: visible, verify_via: [dom, vision] }] }"],
    ],
    ["RF4004", "only evidence", ["{ id: a, expect: [{ visual: It looks right }] }"]],
    ["RF4006", "only be passed to an action", [binding("secrets.TOKEN")]],
    ["RF4006", "only be passed to an action", [order('{ sku: a, count: "${{ len(secrets.TOKEN) }}" }')]],
    [
      "RF4006",
      "cannot ask for a secret",
      [human("mode: provideInput, expect_schema: { properties: { p: { format: password } } }")],
    ],
  ])("%s: %s", async (code, text, steps, rest = "") => {
    const error = await rejection(compile(flowOf(steps, PARAMS + rest)));
    expect(error.details.diagnostics.map((diagnostic) => diagnostic.code)).toEqual([code]);
    expect(error.message).toContain(text);
  });

  it("refuse a call that can change things as readonly, unless an expression decides that", async () => {
    const request = (method) =>
      compile(
        flowOf([
          `{ id: a, invoke: { action: http.request, args: { method: "${method}", url: "\${{ env.runId }}" } }, effect: readonly }`,
        ]).replace("provider: test", "provider: http"),
        { providers: [http()] },
      );
    expect((await rejection(request("POST"))).details.diagnostics).toMatchObject([{ code: "RF4007" }]);
    for (const method of ["GET", "${{ env.deviceId }}"]) expect((await request(method)).warnings).toEqual([]);
  });

  it("warn of a selector that is absent from every page", async () => {
    const step = '{ id: a, expect: [{ element: { role: alrt, css: "p[[" }, state: absent }] }';
    const source = flowOf([step]).replace("provider: test", "provider: browser");
    const { warnings } = await compile(source, { providers: [browser()], offline: true });
    expect(warnings.filter(({ code }) => code === "RF3006")).toMatchObject([
      { candidates: ["alert"] },
      { message: expect.stringContaining("css") },
    ]);
  });

  it("name an unknown provider and an action that two providers share", async () => {
    const naming = (providers) => flowOf([echo]).replace("provider: test", `provider: ${providers}`);
    expect((await rejection(compile(naming("tests")))).message).toContain('Did you mean "test"?');
    const providers = [shop(), shop({ name: "twin" })];
    expect((await rejection(compile(naming("[test, twin]"), { providers }))).message).toContain(
      "Both test and twin offer",
    );
  });
});

describe("files that cannot be read as a flow", () => {
  const bomb = Array.from({ length: 30 }, (_, at) => `a${at + 1}: &a${at + 1} [*a${at}, *a${at}, *a${at}]`).join("\n");

  it.each([
    ["RF1001", "Indent with spaces", "flow: a\nsteps:\n\t- id: a"],
    ["RF1001", 'The key "flow" appears twice', "flow: a\nflow: b"],
    ["RF1001", "Put quotes around a ${{ }}", flowOf(["{ id: a, let: { v: ${{ params.n }} } }"])],
    ["RF1001", "no-break space", "flow:\u00a0a\nsteps: []"],
    ["RF1001", "Markdown fence", "```yaml\nflow: a\n```"],
    ["RF1002", "tags are not supported", "flow: !!binary aGk="],
    ["RF1002", "Merge keys", "a: &a { b: 1 }\nc: { <<: *a }"],
    ["RF1002", "more than one document", "flow: a\n---\nflow: b"],
    ["RF1002", "cannot be kept exactly", "flow: 9007199254740993"],
    ["RF1003", "more than 65,536", `a0: &a0 x\n${bomb}`],
    ["RF1003", "more than 65,536", `[${"1,".repeat(200_000)}]`],
    ["RF1003", "64 levels", "[".repeat(100_000)],
    ["RF1002", "01234 cannot be kept", "flow: 01234"],
    ["RF1003", "larger than 8 MiB", `a: &a ${"x".repeat(100_000)}\nb: [${"*a,".repeat(1000)}]`],
    ["RF1001", "No anchor &a ends before", "a: &a [*a]"],
    ["RF1003", "larger than 1 MiB", `# ${"x".repeat(1024 * 1024)}`],
    ["RF2001", "The file is empty", "# to come"],
  ])("%s: %s (%#)", async (code, text, source) => {
    const error = await rejection(compileFlow(folderOf({ "a.yaml": source })("a.yaml")));
    expect(error.details.diagnostics[0].code).toBe(code);
    expect(error.message).toContain(text);
  });

  it("reads aliases, and a key named __proto__ as data", async () => {
    const steps = [
      "{ id: a, invoke: &echo { action: echo, args: { __proto__: 1 } }, effect: readonly }",
      "{ id: b, invoke: *echo, effect: readonly }",
    ];
    const { body } = (await compile(flowOf(steps))).root;
    expect(Object.keys(body[1].binding.attempts[0].args)).toEqual(["__proto__"]);
  });
});
