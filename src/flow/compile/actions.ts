import type { ActChannel } from "../../log/flow/events.ts";
import type { JsonObject } from "../../log/json/value.ts";
import {
  ACT_CHANNELS,
  type ActionStep,
  type BoundAttempt,
  EXECUTION_MODES,
  type ExprMap,
  type ReconcileProbe,
  type StepBase,
  type Verb,
} from "../ir.ts";
import { checkChain, lowerAssertions, lowerSelector } from "./assertions.ts";
import { type Place, within } from "./diagnostics.ts";
import { refuseMutation } from "./lint.ts";
import { defined, type Unit } from "./unit.ts";
import type { ActionSource, InvokeSource, StepSource, TargetSource } from "./vocabulary.ts";

type ActionFields = Omit<ActionStep, keyof StepBase>;

const MUTATING_VERBS: readonly Verb[] = ["tap", "set_value", "clear"];

export function lowerInvoke(unit: Unit, source: StepSource<"invoke">, place: Place): ActionFields {
  const attempt = bindInvoke(unit, source.invoke, within(place, "invoke"));
  if (source.effect === "readonly") {
    const hint = 'Write "effect: mutating", and add "idempotent: true" if repeating it is harmless.';
    refuseMutation(unit, attempt, within(place, "effect"), hint);
  }
  return lowerAction(unit, source, source.effect, [attempt], place);
}

export function lowerVerb(unit: Unit, verb: Verb, source: ActionSource, own: TargetSource, place: Place): ActionFields {
  const effect = MUTATING_VERBS.includes(verb) ? "mutating" : "readonly";
  if (source.effect !== undefined && source.effect !== effect) {
    unit.diagnostics.add("shape", within(place, "effect"), `${verb} is always ${effect}.`, {
      hint: "Remove this line.",
    });
  }
  for (const key of ["locate_via", "coordinate"] as const) {
    if (own[key] && source[key]) unit.diagnostics.add("shape", within(place, key), `"${key}" is given twice.`);
  }
  const target = { locate_via: source.locate_via, coordinate: source.coordinate, ...own };
  const chainPlace = source.locate_via ? within(place, "locate_via") : within(place, verb, "locate_via");
  const attempts = actChain(unit, verb, target, chainPlace).flatMap(
    (channel) => bindVerb(unit, verb, channel, target, within(place, verb)) ?? [],
  );
  return { verb, ...lowerAction(unit, source, effect, attempts, place) };
}

function lowerAction(
  unit: Unit,
  source: ActionSource,
  effect: ActionStep["effect"],
  attempts: BoundAttempt[],
  place: Place,
): ActionFields {
  if (source.reconcile && effect === "readonly") {
    const message = "A readonly action is never in doubt, so it takes no reconcile.";
    unit.diagnostics.add("shape", within(place, "reconcile"), message, { part: "key" });
  }
  return defined({
    kind: "action",
    effect,
    idempotent: source.idempotent ?? false,
    binding: { attempts },
    assertions: lowerAssertions(unit, source.expect ?? [], within(place, "expect")),
    outputSchema: unit.schema(source.expect_schema, within(place, "expect_schema")),
    reconcile: source.reconcile && lowerProbe(unit, source.reconcile, within(place, "reconcile")),
  });
}

function lowerProbe(unit: Unit, source: NonNullable<ActionSource["reconcile"]>, place: Place): ReconcileProbe {
  const { invoke, after_ms: afterMs, ...expressions } = source;
  const { completed = { lit: null }, never_dispatched: neverDispatched, output } = unit.exprs(expressions, place);
  const attempt = bindInvoke(unit, invoke, within(place, "invoke"));
  refuseMutation(unit, attempt, within(place, "invoke", "action"), "A probe may only look.");
  return defined({
    attempt,
    completed,
    neverDispatched,
    output,
    afterMs,
  });
}

function bindInvoke(unit: Unit, { action, args }: InvokeSource, place: Place): BoundAttempt {
  const channel = unit.targets.offering(action)?.platform === "web" ? "dom" : "uiTree";
  return bindAttempt(unit, channel, action, unit.exprs(args, within(place, "args")), within(place, "action"));
}

function bindAttempt(unit: Unit, channel: ActChannel, actionName: string, args: ExprMap, place: Place): BoundAttempt {
  const action = unit.targets.action(actionName);
  if (action === undefined) {
    const providers = unit.targets.all.map(({ provider }) => provider.name).join(" or ");
    unit.diagnostics.add("action", place, `No action "${actionName}" is offered by ${providers}.`, {
      unknown: [actionName, unit.targets.actionNames()],
      hint: "If it was added after the flow was locked, run `keelson lock` again.",
    });
  } else if (action.protection === "protected") {
    const hint = "Have a person do it on the target, in a human step with mode: repairWorld.";
    unit.diagnostics.add("secret", place, `The action ${actionName} is protected, so no flow can use it.`, { hint });
  }
  const acceptExecutionModes = EXECUTION_MODES.filter(
    (mode) => mode !== "coordinateFallback" || channel === "coordinate",
  );
  return { channel, actionName, args, acceptExecutionModes, protection: "standard" };
}

function actChain(unit: Unit, verb: Verb, target: TargetSource, place: Place): ActChannel[] {
  const { screen } = unit.targets;
  const bound = screen?.verbBindings.filter((binding) => binding.verb === verb).map(({ channel }) => channel) ?? [];
  if (bound.length === 0) {
    const hint = "Add browser to provider, or name an action with invoke.";
    unit.diagnostics.add("action", place, `No provider of this flow can ${verb}.`, { hint });
    return [];
  }
  if (verb === "observe" || verb === "screenshot") return bound.slice(0, 1);
  const chain = target.locate_via ?? [defaultChannel(target, screen?.platform)];
  checkChain(unit, chain, ACT_CHANNELS, bound, place);
  if (target.coordinate && !chain.includes("coordinate")) {
    unit.diagnostics.add("chain", place, "The coordinate is never used: end locate_via with coordinate.");
  }
  return chain;
}

function defaultChannel({ element, coordinate }: TargetSource, platform: string | undefined): ActChannel {
  if (element === undefined && coordinate !== undefined) return "coordinate";
  return platform === "web" && element?.css !== undefined ? "dom" : "uiTree";
}

function bindVerb(
  unit: Unit,
  verb: Verb,
  channel: ActChannel,
  target: TargetSource,
  place: Place,
): BoundAttempt | undefined {
  const { screen } = unit.targets;
  const binding = screen?.verbBindings.find((candidate) => candidate.verb === verb && candidate.channel === channel);
  if (binding === undefined) return undefined;
  const { actionName, requiresFeature } = binding;
  if (requiresFeature !== undefined && !screen?.features.includes(requiresFeature)) {
    unit.diagnostics.add("feature", place, `${verb} needs the feature ${requiresFeature}, which the target lacks.`);
  }
  const args = verb === "observe" || verb === "screenshot" ? {} : verbArguments(channel, target);
  if (typeof args !== "string") {
    return defined({ ...bindAttempt(unit, channel, actionName, unit.exprs(args, place), place), requiresFeature });
  }
  unit.diagnostics.add("chain", place, `To locate by ${channel}, ${verb} needs ${args}.`);
  return undefined;
}

/** The arguments, or the name of what is missing. */
function verbArguments(channel: ActChannel, { element, coordinate, value, state }: TargetSource): JsonObject | string {
  const own = defined({ value, state }) as JsonObject;
  if (channel === "coordinate") return coordinate ? { ...coordinate, ...own } : "coordinate: { x, y }";
  if (element === undefined) return "an element";
  if (channel === "dom" && element.css === undefined) return "an element with css";
  return { element: lowerSelector(element), ...own };
}
