import type { JsonObject } from "../../log/json/value.ts";
import { objectOf } from "../expression/parse.ts";
import type {
  ActionStep,
  Assertion,
  BoundAttempt,
  CallStep,
  Expr,
  FlowIR,
  HandlerBinding,
  ParamDecl,
  Step,
} from "../ir.ts";
import { walkSteps } from "../ir-walk.ts";
import { findFaults } from "./arguments.ts";
import { type Advice, type Place, type Problem, TOP, within } from "./diagnostics.ts";
import { ExpressionChecker, type Names, type ReadableStep } from "./expressions.ts";
import { ANY, closedType, itemType, toType } from "./static-type.ts";
import type { Unit } from "./unit.ts";

type Entry = [scope: "vars" | "steps", name: string];

/** Checks ids, scopes, types and arguments, in the order in which the flow runs. `callees` are by flow id. */
export function checkFlow(unit: Unit, flow: FlowIR, callees: ReadonlyMap<string, FlowIR>): void {
  new FlowChecker(unit, flow, callees).check();
}

class FlowChecker {
  readonly #unit: Unit;
  readonly #flow: FlowIR;
  readonly #callees: ReadonlyMap<string, FlowIR>;
  readonly #expressions: ExpressionChecker;
  readonly #names: Names;
  readonly #stepIds = new Set<string>();
  /** What has come into scope, in order, so that a body can take its own entries out again. */
  readonly #entries: Entry[] = [];

  constructor(unit: Unit, flow: FlowIR, callees: ReadonlyMap<string, FlowIR>) {
    this.#unit = unit;
    this.#flow = flow;
    this.#callees = callees;
    this.#expressions = new ExpressionChecker(unit);
    const params = new Map(flow.params.map(({ name, schema }) => [name, toType(schema)]));
    this.#names = { params, vars: new Map(), iter: new Map(), steps: new Map(), stepIds: this.#stepIds, stepId: "" };
  }

  check(): void {
    for (const step of walkSteps(this.#flow.body)) this.#claimId(step);
    for (const { name, schema, default: lit } of this.#flow.params) {
      if (lit !== undefined)
        this.#fit("type", { lit }, toType(schema), `The default of ${name}`, within(TOP, "params", name, "default"));
    }
    this.#handlers(this.#flow.handlers, this.#names);
    this.#body(this.#flow.body);
    for (const { name, schema, from } of this.#flow.outputs) {
      this.#expressions.check(from, this.#names);
      this.#fit("type", from, toType(schema), `The output ${name}`, this.#unit.placeOf(from));
    }
  }

  #claimId(step: Step): void {
    if (this.#stepIds.has(step.stepId)) {
      const place = within(this.#unit.placeOf(step), "id");
      this.#unit.diagnostics.add("duplicate", place, `Another step already has the id ${step.stepId}.`);
    }
    this.#stepIds.add(step.stepId);
  }

  #body(steps: Step[]): void {
    for (const step of steps) {
      const names = { ...this.#names, stepId: step.stepId };
      this.#assertions(step.preflight ?? [], names);
      const readable = this.#step(step, names);
      names.steps.set(step.stepId, { ...readable, hasVerdict: false });
      if ("assertions" in step) this.#assertions(step.assertions, names);
      if ("assertions" in step) this.#refuseVisionAlone(step);
      names.steps.set(step.stepId, readable);
      this.#entries.push(["steps", step.stepId]);
      this.#handlers(step.handlers, names);
    }
  }

  /** Checks a body and hides what it defines. The result brings that back. */
  #enclosed(steps: Step[]): () => void {
    const mark = this.#entries.length;
    this.#body(steps);
    const hidden = this.#entries.splice(mark).map((entry) => {
      const scope: Map<string, unknown> = this.#names[entry[0]];
      const value = scope.get(entry[1]);
      scope.delete(entry[1]);
      return { entry, scope, value };
    });
    return () => {
      for (const { entry, scope, value } of hidden) {
        // A name that both branches set may have either type.
        if (!scope.has(entry[1])) this.#entries.push(entry);
        scope.set(entry[1], scope.has(entry[1]) && entry[0] === "vars" ? ANY : value);
      }
    };
  }

  #step(step: Step, names: Names): ReadableStep {
    switch (step.kind) {
      case "action":
        return { output: this.#action(step, names), hasVerdict: true };
      case "assert":
        return { hasVerdict: true };
      case "call":
        return { output: this.#call(step, names), hasVerdict: true };
      case "human":
        for (const shown of step.presents) this.#expressions.check(shown, names);
        return {
          output: step.mode === "provideInput" ? toType(step.outputSchema) : answerType(step.mode),
          hasVerdict: true,
        };
      case "if": {
        this.#expressions.check(step.cond, names, "boolean");
        const restore = this.#enclosed(step.then);
        this.#body(step.else ?? []);
        restore();
        break;
      }
      case "foreach":
        this.#loop(step, names);
        break;
      case "let":
        this.#bind(step, names);
    }
    return { hasVerdict: false };
  }

  #loop(step: Extract<Step, { kind: "foreach" }>, names: Names): void {
    const items = this.#expressions.check(step.items, names, "array");
    if (names.iter.has(step.as)) {
      const place = within(this.#unit.placeOf(step), "foreach", "as");
      this.#unit.diagnostics.add("duplicate", place, `An enclosing foreach already uses the name ${step.as}.`);
    }
    names.iter.set(step.as, itemType(items));
    this.#enclosed(step.body);
    names.iter.delete(step.as);
  }

  #bind({ bindings }: Extract<Step, { kind: "let" }>, names: Names): void {
    const types = Object.entries(bindings).map(([name, expr]) => [name, this.#expressions.check(expr, names)] as const);
    for (const [name, type] of types) {
      if (names.vars.has(name)) {
        const place = within(this.#unit.placeOf(bindings), name);
        this.#unit.diagnostics.add("duplicate", place, `vars.${name} is already set, and a name is set only once.`, {
          part: "key",
        });
      }
      names.vars.set(name, type);
      this.#entries.push(["vars", name]);
    }
  }

  #action(step: ActionStep, names: Names): ReadableStep["output"] {
    const [output] = step.binding.attempts.map((attempt) => this.#attempt(attempt, names));
    if (step.reconcile) {
      const { attempt, completed, neverDispatched, output: found } = step.reconcile;
      const key = { name: "key", schema: { type: "string" } };
      const schema = this.#attempt(attempt, { ...names, probe: closedType([key]) });
      const probed = { ...names, probe: closedType([key, { name: "output", schema: toType(schema) }]) };
      for (const condition of [completed, neverDispatched])
        if (condition) this.#expressions.check(condition, probed, "boolean");
      if (found) this.#expressions.check(found, probed);
    }
    return step.outputSchema === undefined ? output : toType(step.outputSchema);
  }

  #attempt({ actionName, args }: BoundAttempt, names: Names): JsonObject | "undeclared" {
    for (const arg of Object.values(args)) this.#expressions.check(arg, { ...names, allowsSecrets: true });
    const action = this.#unit.targets.action(actionName);
    if (action === undefined) return ANY;
    this.#fit("arguments", objectOf(Object.entries(args)), action.inputSchema, actionName, this.#unit.placeOf(args));
    return action.outputSchema ?? "undeclared";
  }

  #call({ flowRef, inputs }: CallStep, names: Names): JsonObject {
    const { params = [], outputs = [] } = this.#callees.get(flowRef.flowId) ?? {};
    const place = this.#unit.placeOf(inputs);
    const takes = (name: string): boolean => params.some((param) => param.name === name);
    const unknown = Object.keys(inputs).filter((name) => !takes(name));
    for (const input of Object.values(inputs)) this.#expressions.check(input, names);
    for (const name of unknown) {
      const advice = { part: "key", unknown: [name, params.map((param) => param.name)] } satisfies Advice;
      this.#unit.diagnostics.add("inputs", within(place, name), `${flowRef.flowId} has no param "${name}".`, advice);
    }
    for (const param of params) {
      const input = Object.hasOwn(inputs, param.name) ? inputs[param.name] : undefined;
      if (input) this.#fit("inputs", input, toType(param.schema), `The input ${param.name}`, within(place, param.name));
      else if (isNeeded(param) && unknown.length === 0)
        this.#unit.diagnostics.add("inputs", place, `${flowRef.flowId} needs the input "${param.name}".`);
    }
    return closedType(outputs);
  }

  #assertions(assertions: Assertion[], names: Names): void {
    for (const { predicate } of assertions) {
      if (predicate.type === "expr") this.#expressions.check(predicate.expr, names, "boolean");
    }
  }

  #refuseVisionAlone(step: Step & { assertions: Assertion[] }): void {
    const [first] = step.assertions;
    if (first === undefined || step.assertions.some(({ verifyVia }) => verifyVia[0] !== "vision")) return;
    const handlers = [...(step.handlers ?? []), ...(this.#flow.handlers ?? [])];
    if (handlers.some(({ action }) => action.kind === "escalate" && action.human.mode === "judge")) return;
    const hint = "Add an element or expr assertion, or an on_unknown handler that escalates with mode: judge.";
    this.#unit.diagnostics.add("chain", this.#unit.placeOf(first), "Vision cannot be a step's only evidence.", {
      hint,
    });
  }

  #handlers(handlers: HandlerBinding[] | undefined, names: Names): void {
    for (const { action } of handlers ?? []) {
      if (action.kind === "escalate") for (const shown of action.human.presents) this.#expressions.check(shown, names);
      const needed = action.kind === "repair" && this.#callees.get(action.flowRef.flowId)?.params.find(isNeeded);
      if (action.kind !== "repair" || !needed) continue;
      const message = `A repair flow gets no inputs, so its param ${needed.name} needs a default.`;
      this.#unit.diagnostics.add("inputs", this.#unit.placeOf(action.flowRef), message);
    }
  }

  #fit(problem: Problem, value: Expr, schema: JsonObject, owner: string, at: Place): void {
    for (const { place, message, advice } of findFaults(value, schema, owner, at, this.#expressions)) {
      this.#unit.diagnostics.add(problem, place, message, advice);
    }
  }
}

function isNeeded(param: ParamDecl): boolean {
  return param.required && param.default === undefined;
}

function answerType(mode: string): JsonObject {
  return closedType(
    [mode === "judge" ? "status" : "decision", "note"].map((name) => ({ name, schema: { type: "string" } })),
  );
}
