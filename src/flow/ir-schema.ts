// The shape of an IR file, which is checked before its hashes are.
import { z } from "zod";
import { HANDLER_HOOKS } from "../log/flow/events.ts";
import { SIGNATURES } from "./expression/functions.ts";
import { inspectsSecret, secretNames } from "./expression/secrets.ts";
import {
  ACT_CHANNELS,
  type Assertion,
  ELEMENT_STATES,
  ERROR_CLASSES,
  EXECUTION_MODES,
  type Expr,
  HUMAN_MODES,
  VERBS,
  VERIFY_CHANNELS,
} from "./ir.ts";

const record = z.strictObject;
const json = z.unknown().nonoptional();
const text = z.string().min(1);
const count = z.int().min(1);
const hash = z.string().regex(/^sha256:[0-9a-f]{64}$/);
const identifier = z.string().regex(/^[A-Za-z_]\w*$/);
const flowId = z.string().regex(/^[A-Za-z_][\w.-]*$/);
const stepId = z.string().regex(/^[A-Za-z_][\w-]*(:[A-Za-z_][\w-]*)*$/);
const schema = z.union([z.record(z.string(), z.unknown()), z.boolean()]);
const flowRef = record({ flowId, irHash: hash });
const errorClasses = z.array(z.enum(ERROR_CLASSES)).min(1);

const REFERENCE = /^((params|env|vars|iter|probe)(\.[^.]+)+|secrets\.\w+|steps\.[\w:-]+\.(verdict|output(\.[^.]+)*))$/;

const anyExpr: z.ZodType = z.union([
  record({ lit: json }),
  record({ ref: z.string().regex(REFERENCE) }),
  record({ fn: z.string(), args: z.array(z.lazy(() => anyExpr)) }).refine(({ fn, args }) => {
    const [least, most] = SIGNATURES.get(fn)?.arity ?? [0, -1];
    return args.length >= least && args.length <= most && (fn !== "object" || args.length % 2 === 0);
  }, "No function has this name and number of arguments"),
]);
const expr = anyExpr.refine((value) => secretNames(value as Expr).length === 0, "Only an action takes a secret");
const exprs = z.record(identifier, expr);
const argument = anyExpr.refine((value) => !inspectsSecret(value as Expr), "A secret can only be passed on");

const textMatch = record({ value: text, mode: z.enum(["exact", "contains"]), caseSensitive: z.boolean() });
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
  .refine((fields) => Object.keys(fields).length > 0, "A selector needs a field");
const region = record({ x: z.number(), y: z.number(), width: z.number().min(0), height: z.number().min(0) });

const assertion = record({
  assertId: z.string().regex(/^[A-Za-z_][\w-]*$/),
  predicate: z.discriminatedUnion("type", [
    record({ type: z.literal("elementState"), selector, state: z.enum(ELEMENT_STATES) }),
    record({ type: z.literal("elementText"), selector, match: textMatch }),
    record({ type: z.literal("expr"), expr }),
    record({ type: z.literal("visual"), prompt: text, region: region.optional() }),
  ]),
  verifyVia: z.array(z.enum(VERIFY_CHANNELS)),
  visionPrompt: text.optional(),
  onMissingInput: z.literal("unknown"),
}).refine((value) => chainFits(value as Assertion), "The verify chain does not fit the predicate");

function chainFits({ predicate, verifyVia, visionPrompt }: Assertion): boolean {
  const hasPrompt = visionPrompt !== undefined;
  if (predicate.type === "expr") return verifyVia.length === 0 && !hasPrompt;
  if (predicate.type === "visual") return verifyVia.join() === "vision" && !hasPrompt;
  return verifyVia.length > 0 && verifyVia.includes("vision") === hasPrompt;
}

const waitMs = z.number().min(0);
const retry = record({
  maxAttempts: count,
  backoffMs: z.union([waitMs, record({ initial: waitMs, factor: z.number().min(1), max: waitMs })]),
  retryOn: errorClasses,
});

const handlers: z.ZodType = z
  .array(
    record({
      hook: z.enum(HANDLER_HOOKS),
      errorClasses: errorClasses.optional(),
      action: z.discriminatedUnion("kind", [
        record({ kind: z.literal("retry"), policy: retry }),
        record({ kind: z.literal(["continue", "abort"]) }),
        record({ kind: z.literal("escalate"), human: z.lazy(() => human) }),
        record({ kind: z.literal("repair"), flowRef }),
      ]),
      maxTriggers: count,
    }).refine(({ hook, errorClasses }) => hook === "onError" || !errorClasses, "Only onError takes errorClasses"),
  )
  .min(1)
  .optional();

const base = record({
  stepId,
  effectHash: hash,
  judgeHash: hash,
  checkpoint: z.boolean(),
  preflight: z.array(assertion).min(1).optional(),
  retry: retry.optional(),
  timeoutMs: count.optional(),
  handlers,
});

const attempt = record({
  channel: z.enum(ACT_CHANNELS),
  actionName: text,
  args: z.record(z.string(), argument),
  requiresFeature: text.optional(),
  acceptExecutionModes: z.array(z.enum(EXECUTION_MODES)).min(1),
  protection: z.literal("standard"),
});

const human = base
  .extend({
    kind: z.literal("human"),
    mode: z.enum(HUMAN_MODES),
    prompt: text,
    presents: z.array(expr),
    decisions: z.array(text).min(1).optional(),
    outputSchema: schema.optional(),
    timeoutMs: count,
    onTimeout: z.literal("unknown"),
  })
  .refine(({ mode, outputSchema }) => mode !== "provideInput" || outputSchema !== undefined, "outputSchema is missing");

const body: z.ZodType = z.array(z.lazy(() => step)).min(1);

const step = z.discriminatedUnion("kind", [
  base.extend({
    kind: z.literal("action"),
    verb: z.enum([...VERBS, "invoke"]).optional(),
    effect: z.enum(["mutating", "readonly"]),
    idempotent: z.boolean(),
    binding: record({ attempts: z.array(attempt).min(1) }),
    assertions: z.array(assertion),
    outputs: exprs.optional(),
    outputSchema: schema.optional(),
    reconcile: record({
      attempt,
      completed: expr,
      neverDispatched: expr.optional(),
      output: expr.optional(),
      afterMs: waitMs.optional(),
    }).optional(),
  }),
  base.extend({
    kind: z.literal("assert"),
    observe: z.union([z.literal("fresh"), record({ fromStep: stepId, which: z.enum(["after", "before"]) })]),
    assertions: z.array(assertion).min(1),
  }),
  base.extend({ kind: z.literal("call"), flowRef, inputs: exprs }),
  human,
  // biome-ignore lint/suspicious/noThenProperty: the IR names the key, and its value is no function
  base.extend({ kind: z.literal("if"), cond: expr, then: body, else: body.optional() }),
  base.extend({ kind: z.literal("foreach"), items: expr, as: identifier, body }),
  base.extend({ kind: z.literal("let"), bindings: exprs }),
]);

const provider = record({ name: text, version: text });
const span = record({ startLine: count, startCol: count, endLine: count, endCol: count });
const origin = z.array(record({ macro: identifier, file: text, span })).min(1);

export const FLOW_IR = record({
  irVersion: z.literal(1, "This version of Keelson reads only version 1"),
  flowId,
  irHash: hash,
  provider: z.union([provider, z.array(provider).min(1)]),
  requiredFeatures: z.array(text),
  lockfileDigest: hash,
  params: z.array(record({ name: identifier, schema, required: z.boolean(), default: json.optional() })),
  outputs: z.array(record({ name: identifier, schema, from: expr })),
  body,
  handlers,
  verdictPolicy: z.enum(["standard", "strict"]),
  sourceMap: z.array(record({ irPath: z.string(), file: text, span, origin: origin.optional() })),
  subflows: z.record(flowId, flowRef),
});

export const FLOW_BUNDLE = record({ pointlockBundle: z.literal(1), root: FLOW_IR, subflows: z.array(FLOW_IR) });
