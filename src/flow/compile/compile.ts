import { dirname, isAbsolute, join, relative, resolve, sep } from "node:path";
import { isKeelsonError } from "../../log/errors.ts";
import { type FlowIR, MAX_CALL_FRAMES } from "../ir.ts";
import { allHandlers, walkSteps } from "../ir-walk.ts";
import { type LockedFlow, lockProvider } from "../lock.ts";
import type { Lockfile, Provider } from "../provider.ts";
import { checkFlow } from "./check.ts";
import { type Diagnostic, type Diagnostics, type Place, TOP, within } from "./diagnostics.ts";
import { lowerHandlers } from "./handlers.ts";
import { seal } from "./seal.ts";
import { type FlowFile, readFlowFile } from "./source.ts";
import { lowerSteps, STEP_KEYS } from "./steps.ts";
import { lockedTarget, type Target, Targets, unlockedTarget } from "./targets.ts";
import { defined, Unit } from "./unit.ts";

export interface CompileOptions {
  /** The providers that the flow may name. Each one that has no lockfile is asked what it can do. */
  providers?: readonly Provider[];
  lockfiles?: readonly Lockfile[];
  /** Ask no provider: go by its manifest where there is no lockfile. A flow compiled that way cannot run. */
  offline?: boolean;
  /** The device to ask. */
  deviceId?: string;
  /** The flow's text, in place of the file's. Callees are still read from beside the file. */
  source?: string;
}

export type CompiledFlow = LockedFlow & { warnings: Diagnostic[] };

/** Compiles a flow file and those it calls. Throws `invalid_flow`, with `details.diagnostics`. */
export async function compileFlow(path: string, options: CompileOptions = {}): Promise<CompiledFlow> {
  return new Compilation(path, options).run();
}

/** `frames` is the depth of the flow's deepest call, itself included. */
type Compiled = { ir: FlowIR; file: string; frames: number };

class Compilation {
  readonly #path: string;
  readonly #options: CompileOptions;
  readonly #targets = new Map<string, Target>();
  readonly #lockfiles: Lockfile[] = [];
  readonly #warnings: Diagnostic[] = [];
  /** By absolute path, callees before their callers. */
  readonly #compiled = new Map<string, Compiled>();

  constructor(path: string, options: CompileOptions) {
    this.#path = path;
    this.#options = options;
  }

  async run(): Promise<CompiledFlow> {
    const { ir: root } = await this.#compile(this.#path, []);
    const subflows = [...this.#compiled.values()].map(({ ir }) => ir).filter((ir) => ir !== root);
    return { root, subflows, lockfiles: this.#lockfiles, warnings: this.#warnings };
  }

  async #compile(file: string, callers: string[]): Promise<Compiled> {
    const flowFile = await readFlowFile(file, callers.length === 0 ? this.#options.source : undefined);
    const { source, spanOf, diagnostics } = flowFile;
    const unit = new Unit(source, diagnostics, await this.#targetsOf(flowFile));
    const draft = lowerFlow(unit);
    diagnostics.stopOnErrors("normalize");
    const callees = await this.#pinCallees(unit, [...callers, file]);
    const twin = [...this.#compiled.values()].find(({ ir }) => ir.flowId === draft.flowId);
    if (twin) diagnostics.add("callee", within(TOP, "flow"), `The flow in ${twin.file} is also named ${draft.flowId}.`);
    diagnostics.stopOnErrors("normalize");
    draft.subflows = Object.fromEntries(unit.callees.map(({ ref }) => [ref.flowId, ref]));
    checkFlow(unit, draft, new Map(callees.map(({ ir }) => [ir.flowId, ir])));
    if (callers.length === 0) warnOfUnhandledUnknown(draft, diagnostics);
    warnOfUnguardedQuestions(draft, diagnostics);
    diagnostics.stopOnErrors();
    this.#warnings.push(...diagnostics.warnings);
    const ir = seal(unit, draft, relative(dirname(this.#path), file).replaceAll(sep, "/"), spanOf);
    const compiled = { ir, file, frames: 1 + callees.reduce((most, { frames }) => Math.max(most, frames), 0) };
    this.#compiled.set(resolve(file), compiled);
    return compiled;
  }

  async #pinCallees(unit: Unit, callers: string[]): Promise<Compiled[]> {
    const callees: Compiled[] = [];
    for (const { path, place, ref } of unit.callees) {
      const file = isAbsolute(path) ? path : join(dirname(callers.at(-1) ?? ""), path);
      const callee = await this.#callee(file, callers);
      if (typeof callee === "string") {
        unit.diagnostics.add("callee", place, callee);
        continue;
      }
      Object.assign(ref, { flowId: callee.ir.flowId, irHash: callee.ir.irHash });
      callees.push(callee);
    }
    return callees;
  }

  /** The callee, or why it cannot be called. */
  async #callee(file: string, callers: string[]): Promise<Compiled | string> {
    const chain = [...callers, file].join(" → ");
    if (callers.some((caller) => resolve(caller) === resolve(file)))
      return `Flows cannot call each other in a circle: ${chain}.`;
    const known = this.#compiled.get(resolve(file));
    if (callers.length + (known?.frames ?? 1) > MAX_CALL_FRAMES)
      return `Calls nest more than ${MAX_CALL_FRAMES} flows deep: ${chain}.`;
    try {
      return known ?? (await this.#compile(file, callers));
    } catch (error) {
      if (isKeelsonError(error, "unreadable_file")) return error.message;
      throw error;
    }
  }

  async #targetsOf({ source, diagnostics }: FlowFile): Promise<Targets> {
    const found = new Set<Target>();
    for (const [index, name] of [source.provider].flat().entries()) {
      const place = Array.isArray(source.provider) ? within(TOP, "provider", index) : within(TOP, "provider");
      const target = this.#targets.get(name) ?? (await this.#open(name, place, diagnostics));
      if (target) found.add(target);
    }
    diagnostics.stopOnErrors();
    return new Targets([...found]);
  }

  async #open(name: string, place: Place, diagnostics: Diagnostics): Promise<Target | undefined> {
    const { providers = [], lockfiles = [], offline, deviceId } = this.#options;
    const provider = providers.findLast(({ manifest }) => manifest.name === name);
    const given = lockfiles.find((lockfile) => lockfile.provider.name === name);
    const lockfile = given ?? (provider && !offline ? await lockProvider(provider, deviceId) : undefined);
    const target = lockfile
      ? lockedTarget(lockfile, provider?.manifest)
      : provider && unlockedTarget(provider.manifest);
    if (target === undefined) {
      const known = [...providers.map(({ manifest }) => manifest.name), ...lockfiles.map((lock) => lock.provider.name)];
      const hint = "Give one of your own with --provider FILE, or in the providers option.";
      diagnostics.add("provider", place, `There is no provider named ${name}.`, {
        unknown: [name, new Set(known)],
        hint,
      });
      return undefined;
    }
    // A run finds an action's provider by the action's name, among the providers of all its flows.
    for (const [otherName, other] of this.#targets) {
      const shared = [...target.actions.keys()].find((action) => other.actions.has(action));
      if (shared)
        diagnostics.add("provider", place, `Both ${otherName} and ${name} offer an action named ${shared}.`, {
          hint: "Rename one.",
        });
    }
    if (lockfile) this.#lockfiles.push(lockfile);
    target.mutates = provider?.mutates?.bind(provider);
    this.#targets.set(name, target);
    return target;
  }
}

function lowerFlow(unit: Unit): FlowIR {
  const { source, targets } = unit;
  for (const name of Object.keys(source.macros ?? {}).filter((key) => STEP_KEYS.includes(key))) {
    unit.diagnostics.add("macro", within(TOP, "macros", name), `A macro cannot be named ${name}: steps use that key.`, {
      part: "key",
    });
  }
  const providers = targets.all.map(({ provider }) => provider);
  return defined({
    irVersion: 1,
    flowId: source.flow,
    irHash: "",
    provider: providers.length === 1 ? (providers[0] ?? providers) : providers,
    requiredFeatures: [],
    lockfileDigest: targets.digest,
    params: Object.entries(source.params ?? {}).map(([name, { schema, required = false, default: fallback }]) =>
      defined({
        name,
        schema: unit.schema(schema, within(TOP, "params", name, "schema")),
        required,
        default: fallback,
      }),
    ),
    outputs: Object.entries(source.outputs ?? {}).map(([name, { schema, from }]) => ({
      name,
      schema: unit.schema(schema, within(TOP, "outputs", name, "schema")),
      from: unit.expr(from, within(TOP, "outputs", name, "from")),
    })),
    body: lowerSteps(unit, source.steps, within(TOP, "steps")),
    handlers: lowerHandlers(unit, source.handlers ?? {}, "flow", within(TOP, "handlers")),
    verdictPolicy: source.verdict_policy ?? "standard",
    sourceMap: [],
    subflows: {},
  });
}

/** Silence must not pass for consent. */
function warnOfUnguardedQuestions(flow: FlowIR, diagnostics: Diagnostics): void {
  const steps = [...walkSteps(flow.body)];
  const lastChange = steps.findLastIndex(
    (step) => step.kind === "call" || ("effect" in step && step.effect === "mutating"),
  );
  for (const step of steps.slice(0, Math.max(0, lastChange))) {
    if (step.kind !== "human" || step.mode !== "confirm") continue;
    if ([flow, step].some(({ handlers }) => handlers?.some(({ hook }) => hook === "onUnknown"))) continue;
    const message = `If nobody answers ${step.stepId} in time, the steps after it run all the same.`;
    diagnostics.add("unguardedQuestion", within(TOP, "flow"), message, {
      hint: "To stop there instead, give it: on_unknown: { abort: {}, max_triggers: 1 }",
      severity: "warning",
    });
  }
}

function warnOfUnhandledUnknown(flow: FlowIR, diagnostics: Diagnostics): void {
  const isJudged = [...walkSteps(flow.body)].some(
    (step) => step.kind === "human" || ("assertions" in step && step.assertions.length > 0),
  );
  if (!isJudged || allHandlers(flow).some(({ hook }) => hook === "onUnknown")) return;
  diagnostics.add(
    "unhandledUnknown",
    within(TOP, "flow"),
    "Nothing handles an unknown verdict, so the flow carries on past one.",
    {
      hint: "To stop there instead, add: handlers: { on_unknown: { abort: {}, max_triggers: 1 } }",
      severity: "warning",
    },
  );
}
