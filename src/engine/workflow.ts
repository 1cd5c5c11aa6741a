import { createModelContext, type ModelContext } from "../agent/context.ts";
import type { Definition } from "../kernel/definition.ts";
import { checkName, hashInput } from "../kernel/new-run.ts";
import { KeelsonError } from "../log/errors.ts";
import { refuseUnknownKeys } from "../log/settings.ts";
import type { Schema } from "../tools/schema.ts";
import { type BaseContext, createContext } from "../workflow/context.ts";
import { replayingDriver } from "../workflow/driver.ts";

/** All that a workflow may await. */
export interface Context extends BaseContext, ModelContext {}

export interface WorkflowOptions<Input, Output, Parsed = Input> {
  name: string;
  /** Runs stay with the version that they started under, so load old versions until their runs have ended. */
  version?: string | number;
  description?: string;
  inputSchema?: Schema<Input, Parsed>;
  /** It runs again from the top after every restart, and the context answers from the log what is already done. */
  run(ctx: Context, input: Parsed): Output | PromiseLike<Output>;
}

/**
 * Declares a workflow.
 *
 * @example
 * const remind = workflow({ name: "remind", run: async (ctx, to: string) => {
 *   await ctx.sleep("2d");
 *   await ctx.step("send", () => mail.send(to));
 * } });
 */
export function workflow<Parsed, Output, Input = Parsed>(
  options: WorkflowOptions<Input, Output, Parsed>,
): Definition<Input, Output> {
  const known = ["name", "version", "description", "inputSchema", "run"];
  refuseUnknownKeys("invalid_workflow", "The argument of workflow()", options, known);
  const { name, version, description, inputSchema, run } = options;
  checkName("the name of a workflow", name);
  if (typeof run !== "function") {
    throw new KeelsonError("invalid_workflow", {
      message: `The workflow "${name}" has no run function.`,
      hint: "Declare it as workflow({ name, run: async (ctx, input) => … }).",
    });
  }
  const driver = replayingDriver({
    name,
    key: version === undefined ? `workflow:${name}` : `workflow:${name}@${version}`,
    hash: hashInput({ workflow: name, version: version === undefined ? null : String(version) }),
    head: "RunStarted",
    inputSchema: inputSchema as Schema | undefined,
    body: (runtime, input) => run(Object.assign(createContext(runtime), createModelContext(runtime)), input as Parsed),
  });
  return { kind: "workflow", name, description, driver };
}
