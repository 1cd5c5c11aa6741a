// The keys and values of a flow file. The compiler checks files against these shapes, and editors get them as JSON Schema.
import { z } from "zod";
import type { JsonSchema } from "../../kernel/json-schema.ts";
import type { Json, JsonObject } from "../../log/json/value.ts";
import { ACT_CHANNELS, ELEMENT_STATES, ERROR_CLASSES, HUMAN_MODES, VERIFY_CHANNELS } from "../ir.ts";

const record = z.strictObject;
const named = (pattern: RegExp, rule: string): z.ZodString => z.string().max(128).regex(pattern, rule);

const json = z.unknown().nonoptional() as z.ZodType<Json>;
const text = z.string().min(1).max(16_384);
const count = z.int().min(1);
const identifier = named(/^[A-Za-z_]\w*$/, "Use letters, digits and _, and start with a letter.");
const id = named(/^[A-Za-z_][\w-]*$/, "Use letters, digits, _ and -, and start with a letter.");
const dottedName = named(/^[A-Za-z_][\w.-]*$/, "Use letters, digits, _, - and dots, and start with a letter.");
const values = z.record(identifier, json);
const schema = z
  .union([z.record(z.string(), z.unknown()), z.boolean()])
  .meta({ id: "schema", description: "A JSON Schema." }) as z.ZodType<JsonSchema>;
const stepList = z.array(json).min(1).meta({ id: "steps" });
const errorClasses = z.array(z.enum(ERROR_CLASSES)).min(1);
const flowPath = z.string().min(1).describe("A flow file, relative to this one.");

const textMatch = z.union([
  text,
  record({ value: text, mode: z.enum(["exact", "contains"]).optional(), caseSensitive: z.boolean().optional() }),
]);

const selector = record({
  context: record({ contextKind: z.enum(["native", "web"]), contextId: text.optional() }),
  role: text,
  name: text,
  identifier: text,
  text: textMatch,
  value: z.string(),
  css: text,
})
  .partial()
  .refine(
    (fields) => Object.keys(fields).length > 0,
    "Give at least one of role, name, identifier, text, value and css.",
  )
  .meta({ id: "selector", description: "An element. Every field given must match." });

const assertion = record({
  assert_id: id,
  verify_via: z.array(z.enum(VERIFY_CHANNELS)).min(1).describe("The first channel that can tell decides."),
  expr: json.describe("A condition, as ${{ … }}."),
  element: selector,
  state: z.enum(ELEMENT_STATES),
  text: textMatch,
  value: text.describe("Short for an exact text."),
  visual: text.describe("What a vision model should see in the screenshot."),
  region: record({ x: z.number(), y: z.number(), width: z.number().min(0), height: z.number().min(0) }),
})
  .partial()
  .meta({ id: "assertion" });
const assertions = z.array(assertion).min(1);

const waitMs = z.number().min(0);
const retry = record({
  max_attempts: count,
  backoff_ms: z.union([waitMs, record({ initial: waitMs, factor: z.number().min(1), max: waitMs })]),
  retry_on: errorClasses,
}).meta({ id: "retry" });

const question = record({
  mode: z.enum(HUMAN_MODES),
  prompt: text,
  presents: z.array(json).optional().describe("Values shown with the prompt."),
  decisions: z.array(z.string().min(1).max(256)).min(1).optional(),
  expect_schema: schema.optional(),
  timeout_ms: count.optional(),
  on_timeout: z.literal("unknown").optional(),
}).meta({ id: "question" });

const nothing = record({}).nullable();
const handler = record({
  retry: retry.optional(),
  continue: nothing.optional(),
  abort: nothing.optional(),
  escalate: question.optional(),
  repair: flowPath.optional(),
  max_triggers: count,
  error_classes: errorClasses.optional(),
}).meta({ id: "handler" });
const hook = z.union([handler, z.array(handler).min(1)]).optional();
const hooks = { on_fail: hook, on_unknown: hook, on_error: hook, on_resume_drift: hook };

const shared = record({
  id,
  preflight: assertions.optional().describe("What must hold before the step starts."),
  timeout_ms: count.optional(),
  checkpoint: z.boolean().optional(),
  retry: retry.optional(),
  ...hooks,
});

const invoke = record({ action: z.string().min(1), args: z.record(z.string(), json).optional() }).meta({
  id: "invoke",
});
const effect = z.enum(["mutating", "readonly"]).describe("A mutating action is never sent twice on a guess.");
const action = shared.extend({
  effect: effect.optional(),
  idempotent: z.boolean().optional().describe("Whether sending it twice does no harm."),
  expect: assertions.optional(),
  expect_schema: schema.optional(),
  reconcile: record({
    invoke,
    completed: json,
    never_dispatched: json.optional(),
    output: json.optional(),
    after_ms: z.int().min(0).optional(),
  })
    .meta({ id: "reconcile", description: "A read-only probe that tells whether this action happened." })
    .optional(),
});

const locating = {
  locate_via: z.array(z.enum(ACT_CHANNELS)).min(1).optional(),
  coordinate: record({ x: z.number(), y: z.number() }).optional(),
};
const target = record({ element: selector.optional(), ...locating });
const elementAction = action.extend(locating);

/** By head: the key that says what a step does. */
export const STEP_SHAPES = {
  invoke: action.extend({ invoke, effect }),
  tap: elementAction.extend({ tap: target }),
  set_value: elementAction.extend({ set_value: target.extend({ value: z.string() }) }),
  clear: elementAction.extend({ clear: target }),
  wait_for: elementAction.extend({ wait_for: target.extend({ state: z.enum(ELEMENT_STATES) }) }),
  find: elementAction.extend({ find: target }),
  observe: action.extend({ observe: nothing }),
  screenshot: action.extend({ screenshot: nothing }),
  call: shared.extend({ call: flowPath, inputs: values.optional() }),
  human: shared.extend({ human: question, on_timeout: z.literal("unknown").optional() }),
  // biome-ignore lint/suspicious/noThenProperty: the file format names the key, and its value is no function
  if: shared.extend({ if: json, then: stepList, else: stepList.optional() }),
  foreach: shared.extend({ foreach: record({ in: json, as: identifier, steps: stepList }) }),
  let: shared.extend({ let: values.refine((names) => Object.keys(names).length > 0, "Give at least one name.") }),
  expect: shared.extend({ expect: assertions }),
};

export const MACRO_USE_SHAPE = z.object({ id }).catchall(values.nullable());

export const FLOW_SHAPE = record({
  flow: dottedName.describe("The flow's name."),
  provider: z.union([dottedName, z.array(dottedName).min(1)]).describe("browser, http, process, tools or your own."),
  params: z
    .record(identifier, record({ schema, required: z.boolean().optional(), default: json.optional() }))
    .optional(),
  outputs: z.record(identifier, record({ schema, from: json })).optional(),
  handlers: record(hooks).optional(),
  // Checked at each use, since `${{ macro.x }}` can stand for any value.
  macros: z
    .record(identifier, record({ params: z.array(identifier).optional(), steps: z.array(json).min(1) }))
    .optional(),
  verdict_policy: z.enum(["standard", "strict"]).optional().describe("strict turns a degraded pass into unknown."),
  steps: stepList,
});

export type Head = keyof typeof STEP_SHAPES;
export type StepSource<Kind extends Head> = z.infer<(typeof STEP_SHAPES)[Kind]>;
export type FlowSource = z.infer<typeof FLOW_SHAPE>;
export type SharedSource = z.infer<typeof shared>;
export type ActionSource = z.infer<typeof elementAction>;
export type TargetSource = z.infer<typeof target> & { value?: string; state?: string };
export type InvokeSource = z.infer<typeof invoke>;
export type HooksSource = NonNullable<FlowSource["handlers"]>;
export type HandlerSource = z.infer<typeof handler>;
export type QuestionSource = z.infer<typeof question>;
export type RetrySource = z.infer<typeof retry>;
export type AssertionSource = z.infer<typeof assertion>;
export type SelectorSource = z.infer<typeof selector>;
export type TextMatchSource = z.infer<typeof textMatch>;

/** The JSON Schema of a flow file, for editors. */
export function authoringSchema(): JsonObject {
  const macroUse = MACRO_USE_SHAPE.meta({
    description: "A use of a macro.",
    minProperties: 2,
    maxProperties: 2,
    propertyNames: { not: { enum: Object.keys(STEP_SHAPES) } },
  });
  const step = z.union([...Object.values(STEP_SHAPES), macroUse]);
  const { $schema, properties, $defs } = z.toJSONSchema(z.object({ flow: FLOW_SHAPE, step })) as Record<
    string,
    JsonObject
  >;
  const steps = { type: "array", minItems: 1, items: properties?.step };
  return JSON.parse(
    JSON.stringify({ $schema, title: "Keelson flow", ...(properties?.flow as JsonObject), $defs: { ...$defs, steps } }),
  );
}
