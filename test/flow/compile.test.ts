import { readFileSync } from "node:fs";
import { compileFlow } from "keelson/flow";
import { describe, expect, it } from "vitest";
import { authoringSchema } from "../../src/flow/compile/vocabulary.ts";
import { formatBundle, loadBundle } from "../../src/flow/ir-load.ts";
import { schemaViolations } from "../../src/kernel/json-schema.ts";
import { parseYaml } from "../../src/tools/yaml.ts";
import { compile, flowOf, folderOf, rejection, shop } from "./compile-support.ts";

const EVERYTHING = `flow: restock
provider: test
params:
  skus: { schema: { type: array, items: { type: string } }, required: true }
outputs:
  note: { schema: { type: string }, from: "\${{ vars.note }}" }
handlers:
  on_unknown:
    escalate: { mode: judge, prompt: "Did it work?", timeout_ms: 600000 }
    max_triggers: 1
macros:
  fill:
    params: [field, text]
    steps:
      - id: type
        set_value: { element: { name: "\${{ macro.field }}" }, value: "\${{ macro.text }}" }
steps:
  - { id: label, let: { note: "run \${{ env.runId }}" } }
  - { id: sign_in, call: ./lib/sign-in.flow.yaml, inputs: { user: clerk } }
  - id: many
    if: \${{ len(params.skus) > 1 }}
    then:
      - id: approve
        human: { mode: confirm, prompt: "Order all?", decisions: [go, stop] }
        timeout_ms: 3600000
  - id: each
    foreach:
      in: \${{ params.skus }}
      as: sku
      steps:
        - id: order
          preflight: [{ element: { identifier: form }, state: visible }]
          invoke: { action: shop.order, args: { sku: "\${{ iter.sku }}", address: { city: "\${{ vars.note }}" } } }
          effect: mutating
          retry: { max_attempts: 3, backoff_ms: 200, retry_on: [target_stale, action_failed_retryable] }
          reconcile:
            invoke: { action: echo, args: { key: "\${{ probe.key }}" } }
            completed: \${{ probe.output.found }}
          expect_schema: { type: object, properties: { ok: { type: boolean } } }
          expect: [{ expr: "\${{ steps.order.output.ok }}" }]
          on_fail: { repair: lib/sign-in.flow.yaml, max_triggers: 2 }
  - { id: remark, fill: { field: Note, text: "\${{ steps.sign_in.output.user }}" } }
  - { id: done, expect: [{ element: { role: status }, value: Saved }] }
`;
const SIGN_IN = flowOf(
  ['{ id: password, set_value: { element: { name: Password }, value: "${{ secrets.PASSWORD }}" } }'],
  'params: { user: { schema: { type: string }, default: guest } }\noutputs: { user: { schema: { type: string }, from: "${{ params.user }}" } }',
  "sign_in",
);

const compileFiles = (files, root = "a.flow.yaml") => compileFlow(folderOf(files)(root), { providers: [shop()] });
const everything = (text = EVERYTHING) => compileFiles({ "a.flow.yaml": text, "lib/sign-in.flow.yaml": SIGN_IN });
const firstStep = async (step, options) => (await compile(flowOf([step]), options)).root.body[0];

describe("compiling a flow", () => {
  it("lowers every kind of step and writes out the defaults", async () => {
    const { root, subflows, warnings } = await everything();
    const pin = { flowId: "sign_in", irHash: subflows[0].irHash };
    expect(warnings).toEqual([]);
    expect(subflows).toHaveLength(1);
    expect(root).toMatchObject({ verdictPolicy: "standard", subflows: { sign_in: pin } });
    expect(root.handlers[0].action.human.stepId).toBe("flow:onUnknown:escalate");
    expect(root.body).toMatchObject([
      { kind: "let", bindings: { note: { fn: "concat", args: [{ lit: "run " }, { ref: "env.runId" }] } } },
      { kind: "call", flowRef: pin, inputs: { user: { lit: "clerk" } } },
      { kind: "if", cond: { fn: "gt" } },
      { kind: "foreach", as: "sku" },
      { kind: "action", stepId: "remark:type", verb: "set_value", effect: "mutating", checkpoint: false },
      { kind: "assert", observe: "fresh", checkpoint: true },
    ]);
    expect(root.body[2].then[0]).toMatchObject({
      kind: "human",
      timeoutMs: 3_600_000,
      onTimeout: "unknown",
      presents: [],
    });
    expect(root.body[3].body[0]).toMatchObject({
      idempotent: false,
      retry: { retryOn: ["action_failed_retryable", "target_stale"] },
      reconcile: { attempt: { actionName: "echo" }, completed: { ref: "probe.output.found" } },
      handlers: [{ hook: "onFail", action: { kind: "repair", flowRef: pin }, maxTriggers: 2 }],
    });
    expect(root.body[5].assertions[0]).toEqual({
      assertId: expect.stringMatching(/^elementText-[0-9a-f]{8}$/),
      predicate: {
        type: "elementText",
        selector: { role: "status" },
        match: { value: "Saved", mode: "exact", caseSensitive: false },
      },
      verifyVia: ["uiTree"],
      onMissingInput: "unknown",
    });
  });

  it("maps each step to its lines, through macros", async () => {
    const { root, subflows } = await everything();
    expect(root.sourceMap.find(({ irPath }) => irPath === "/body/4")).toMatchObject({
      file: "a.flow.yaml",
      span: { startLine: 15, endLine: 16 },
      origin: [{ macro: "fill", span: { startLine: 42 } }],
    });
    expect(subflows[0].sourceMap[0].file).toBe("lib/sign-in.flow.yaml");
  });

  it("gives the same hash wherever and however the file was saved", async () => {
    const saved = `\ufeff# A comment.\n${EVERYTHING}\n\n`.replaceAll("\n", " \r\n");
    expect((await everything(saved)).root.irHash).toBe((await everything()).root.irHash);
  });

  it.each([
    ["an argument", 'sku: "${{ iter.sku }}"', "sku: fixed", ["effectHash"]],
    ["an assertion", "${{ steps.order.output.ok }}", "${{ !steps.order.output.ok }}", ["judgeHash"]],
    ["a preflight", "state: visible", "state: enabled", ["judgeHash"]],
    ["a retry", "max_attempts: 3", "max_attempts: 4", []],
    ["a probe", "probe.output.found", "probe.output.seen", []],
  ])("moves only the right hashes when %s changes", async (_what, from, to, moved) => {
    const [before, after] = [(await everything()).root, (await everything(EVERYTHING.replace(from, () => to))).root];
    const differs = (key) => before.body[3].body[0][key] !== after.body[3].body[0][key];
    expect(["effectHash", "judgeHash"].filter(differs)).toEqual(moved);
    expect(after.body[3].effectHash).toBe(before.body[3].effectHash);
    expect(after.irHash).not.toBe(before.irHash);
  });

  it("makes one attempt for each channel, and lets only a coordinate fall back", async () => {
    const step = await firstStep(
      "{ id: a, tap: { element: { css: '#go', text: Go } }, locate_via: [dom, coordinate], coordinate: { x: 1, y: 2 } }",
    );
    expect(step.binding.attempts).toMatchObject([
      {
        channel: "dom",
        args: { element: { lit: { css: "#go", text: { mode: "exact" } } } },
        acceptExecutionModes: { length: 2 },
      },
      { channel: "coordinate", actionName: "tap", args: { x: { lit: 1 } }, acceptExecutionModes: { length: 3 } },
    ]);
  });

  it("prefers the DOM on the web", async () => {
    const step =
      "{ id: a, tap: { element: { css: b } }, expect: [{ element: { role: x }, state: visible, visual: It shows }] }";
    expect(await firstStep(step, { providers: [shop({ platform: "web" })] })).toMatchObject({
      binding: { attempts: [{ channel: "dom" }] },
      assertions: [{ verifyVia: ["dom", "vision"], visionPrompt: "It shows" }],
    });
  });

  it("lets both branches set one name", async () => {
    const steps = [
      "{ id: a, if: true, then: [{ id: b, let: { x: 1 } }], else: [{ id: c, let: { x: two } }] }",
      '{ id: d, let: { y: "${{ vars.x + 1 }}" } }',
    ];
    expect((await compile(flowOf(steps))).root.body).toHaveLength(2);
  });

  it("warns of an unhandled unknown and of a near miss in an open schema", async () => {
    const step =
      '{ id: a, invoke: { action: echo }, effect: readonly, expect_schema: { properties: { total: {} } }, expect: [{ expr: "${{ steps.a.output.totl }}" }] }';
    const { warnings } = await compile(flowOf([step]));
    expect(warnings).toMatchObject([{ candidates: ["total"] }, { code: "RF3005", severity: "warning" }]);
  });
});

describe("macros", () => {
  it("keeps an argument's meaning through nested macros and ids that clash", async () => {
    const macros = `macros:
  outer: { params: [n, row], steps: [{ id: in, inner: { n: "\${{ macro.n + 1 }}", wait: 5, name: "\${{ macro.row.name }}" } }] }
  inner:
    params: [n, wait, name]
    steps:
      - id: a
        invoke: { action: echo, args: { n: "\${{ macro.n * 2 }}", text: "\${{ macro.name }} in \${{ macro.wait }}" } }
        effect: readonly
        timeout_ms: \${{ macro.wait }}
        expect: [{ expr: "\${{ steps.a.output != null }}" }]`;
    const steps = [
      "{ id: a, invoke: { action: echo }, effect: readonly, expect_schema: {} }",
      '{ id: use, outer: { n: "${{ steps.a.output.n }}", row: "${{ steps.a.output }}" } }',
    ];
    const step = (await compile(flowOf(steps, macros))).root.body[1];
    expect(step).toMatchObject({ stepId: "use:in:a", timeoutMs: 5 });
    expect(step.binding.attempts[0].args).toEqual({
      n: { fn: "mul", args: [{ fn: "add", args: [{ ref: "steps.a.output.n" }, { lit: 1 }] }, { lit: 2 }] },
      text: { fn: "concat", args: [{ ref: "steps.a.output.name" }, { lit: " in 5" }] },
    });
    expect(step.assertions[0].predicate.expr.args[0]).toEqual({ ref: "steps.use:in:a.output" });
  });

  it("refuses macros that multiply without end", async () => {
    const uses = (level) => Array.from({ length: 30 }, (_, at) => `{ id: u${at}, m${level + 1}: {} }`).join(", ");
    const macros = Array.from({ length: 7 }, (_, level) => `  m${level}: { steps: [${uses(level)}] }\n`).join("");
    const source = flowOf(["{ id: a, m0: {} }"], `macros:\n${macros}  m7: { steps: [{ id: x, observe: {} }] }`);
    expect((await rejection(compile(source))).message).toContain("more than 20,000 steps");
  });
});

describe("subflows", () => {
  const calling = (name, callee) => flowOf([`{ id: a, call: ${callee}.flow.yaml }`], "", name);
  const chain = (length) =>
    Object.fromEntries(
      Array.from({ length }, (_, at) => [
        `f${at}.flow.yaml`,
        at + 1 < length ? calling(`f${at}`, `f${at + 1}`) : flowOf(["{ id: a, observe: {} }"], "", "last"),
      ]),
    );

  it("allows eight frames and no more", async () => {
    expect((await compileFiles(chain(8), "f0.flow.yaml")).subflows).toHaveLength(7);
    expect((await rejection(compileFiles(chain(9), "f0.flow.yaml"))).message).toContain("more than 8 flows deep");
  });

  it.each([
    [{ "b.flow.yaml": calling("b", "a") }, "in a circle"],
    [{}, "Cannot read"],
    [{ "b.flow.yaml": flowOf(["{ id: a, observe: {} }"], "", "a") }, "also named a"],
    [
      { "b.flow.yaml": flowOf(["{ id: a, observe: {} }"], "params: { n: { schema: {}, required: true } }") },
      'needs the input "n"',
    ],
    [{ "b.flow.yaml": flowOf(["{ id: a, obsrve: {} }"]) }, "b.flow.yaml:4:14"],
  ])("reports a callee that cannot be used (%#)", async (files, message) => {
    expect((await rejection(compileFiles({ "a.flow.yaml": calling("a", "b"), ...files }))).message).toContain(message);
  });

  it.each([
    ["{ user: clerk }", "{ usr: clerk }", 'Did you mean "user"?'],
    ["{ user: clerk }", "{ user: 5 }", "must be string"],
    ["sign_in.output.user", "sign_in.output.users", 'no member "users"'],
  ])("checks values both ways: %s as %s", async (from, to, message) => {
    expect((await rejection(everything(EVERYTHING.replace(from, to)))).message).toContain(message);
  });
});

describe("IR files", () => {
  it("load as they were compiled", async () => {
    const { root, subflows } = await everything();
    expect(loadBundle(formatBundle({ root, subflows }))).toEqual({ root, subflows });
    expect(JSON.parse(formatBundle({ root: subflows[0], subflows: [] }))).toEqual(subflows[0]);
  });

  it.each([
    ['"clerk"', '"admin"', "the step sign_in of restock does not match"],
    ['"Did it work?"', '"Fine?"', "flow:onUnknown:escalate"],
    ['"maxAttempts": 3', '"maxAttempts": 30', "the flow restock does not match"],
    ['"secrets.PASSWORD"', '"secrets.OTHER"', "the step password of sign_in"],
    ['"irVersion": 1', '"irVersion": 2', "only version 1"],
    [/"subflows": \[.*/s, '"subflows": [] }', "lacks the pinned version of sign_in"],
    [/.{20}$/s, "", "not JSON"],
  ])("are refused once %s is changed", async (from, to, message) => {
    const text = formatBundle(await everything()).replace(from, to);
    expect(() => loadBundle(text)).toThrow(message);
  });
});

describe("the schema for editors", () => {
  it("is published as the compiler has it", async () => {
    await expect(`${JSON.stringify(authoringSchema(), null, 2)}\n`).toMatchFileSnapshot(
      "../../schemas/flow.schema.json",
    );
  });

  it("accepts a good flow and refuses a mistake in a nested step", () => {
    const schema = JSON.parse(readFileSync(new URL("../../schemas/flow.schema.json", import.meta.url), "utf8"));
    expect(schemaViolations(schema, parseYaml(EVERYTHING, "").value)).toEqual([]);
    expect(schemaViolations(schema, parseYaml(EVERYTHING.replace("effect:", "efect:"), "").value)).not.toEqual([]);
  });
});
