import type { LanguageModelV4ToolCall, LanguageModelV4ToolResultOutput } from "@ai-sdk/provider";
import { type Definition, isDefinition } from "../kernel/definition.ts";
import { NotApplied } from "../kernel/effect-errors.ts";
import type { AgentEvent, EventOf } from "../log/agent/events.ts";
import { describeError, isKeelsonError } from "../log/errors.ts";
import type { Json } from "../log/json/value.ts";
import { fromWire, toWire } from "../log/value-codec.ts";
import type { Tool } from "../tools/tool.ts";
import { type ChildResult, childBehaviour, outputOf, runChild } from "../workflow/child.ts";
import type { Runtime } from "../workflow/runtime.ts";
import { argumentsOf, FailureNotes, toolOutput } from "./conversation.ts";
import { callForModel, describeDenial, describeEdit } from "./model-tools.ts";
import { fromArguments, offeredName } from "./offers.ts";
import { recordedRefusal, refuse } from "./refusals.ts";
import type { ToolSpec } from "./spec.ts";

export type Output = LanguageModelV4ToolResultOutput;
type Ending = { output: Output } | { error: string; note?: string | undefined };

/** Runs the tool calls of an agent's turns. The spec says what was offered; what is deployed now carries it out. */
export class TurnTools {
  private readonly runtime: Runtime;
  private readonly deployed: ReadonlyMap<string, Tool | Definition>;
  private readonly notes = new FailureNotes();

  constructor(runtime: Runtime, deployed: ReadonlyMap<string, Tool | Definition>) {
    this.runtime = runtime;
    this.deployed = deployed;
  }

  /** All calls run at once, and each gets exactly one result. It rejects only when the run is cancelled. */
  async run(calls: readonly LanguageModelV4ToolCall[], offered: readonly ToolSpec[]): Promise<Output[]> {
    const endings = await Promise.all(calls.map((call) => this.runOne(call, offered)));
    return endings.map((ending, at): Output => {
      const name = String(calls[at]?.toolName);
      if ("output" in ending) {
        this.notes.succeeded(name);
        return ending.output;
      }
      return { type: "error-text", value: [ending.note, this.notes.failed(name, ending.error)].join("\n").trim() };
    });
  }

  private async runOne(call: LanguageModelV4ToolCall, offered: readonly ToolSpec[]): Promise<Ending> {
    const { toolName, toolCallId } = call;
    const spec = offered.find(({ name }) => offeredName(name) === toolName);
    if (spec === undefined) {
      const names = offered.map(({ name }) => offeredName(name)).join(", ") || "none";
      return { error: `There is no tool ${JSON.stringify(toolName)}. The tools are: ${names}.` };
    }
    const given = argumentsOf(call);
    if (given === undefined) return { error: "The arguments are not valid JSON. The tool did not run." };
    const deployed = this.deployed.get(spec.name) ?? withdrawn(spec);
    let input: Json;
    try {
      input = toWire(fromArguments(spec.input_schema, given));
    } catch (error) {
      return { error: describeError(error) };
    }
    const recorded = this.runtime.peek();
    const wasChild = recorded?.kind === "ChildStarted" && recorded.payload.tool_call_id === toolCallId;
    if (wasChild) return endingOf(spec.name, await this.rejoin(recorded, deployed));
    const refusal = recordedRefusal(this.runtime, toolCallId);
    if (refusal !== undefined) return { error: refusal };
    if (isDefinition(deployed) && !isAbout(recorded, spec.name)) return this.runDefinition(deployed, input, toolCallId);
    const tool = isDefinition(deployed) ? withdrawn(spec) : deployed;
    const result = await callForModel(this.runtime, tool, input, { toolCallId });
    const note = describeEdit(result, input);
    if (result.status === "completed") return { output: toolOutput(fromWire(result.output), note) };
    if (result.status === "denied") return { output: { type: "error-text", value: describeDenial(result) } };
    return { error: result.failure.message, note };
  }

  private async runDefinition(definition: Definition, input: Json, toolCallId: string): Promise<Ending> {
    let running: Promise<ChildResult>;
    try {
      running = runChild(this.runtime, definition, input, { toolCallId });
    } catch (error) {
      if (!isKeelsonError(error)) throw error;
      return { error: refuse(this.runtime, toolCallId, describeError(error)) };
    }
    return endingOf(definition.name, await running);
  }

  /** A child that is in the log stands, whatever has become of its definition since. */
  private rejoin(started: EventOf<"ChildStarted">, deployed: Tool | Definition): Promise<ChildResult> {
    const { runtime } = this;
    if (isDefinition(deployed)) runtime.view.services.registry.learn(deployed);
    runtime.nextPlace();
    return runtime.operate<ChildResult>(
      () => started,
      (operation) => childBehaviour(runtime, operation),
    );
  }
}

function endingOf(name: string, result: ChildResult): Ending {
  try {
    // The model knows the child by its name. Its id differs in a fork.
    return { output: toolOutput(outputOf({ ...result, runId: name })) };
  } catch (error) {
    return { error: describeError(error) };
  }
}

function isAbout(event: AgentEvent | undefined, tool: string): boolean {
  if (event?.kind === "Suspended") return event.payload.approval?.tool === tool;
  return event?.kind === "ToolCallRequested" && event.payload.tool === tool;
}

function withdrawn({ name, effect }: ToolSpec): Tool {
  const execute = (): never => {
    throw new NotApplied(`The tool ${name} is no longer available.`, { retry: false });
  };
  return { name, effect, execute };
}
