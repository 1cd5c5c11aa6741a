import type { LanguageModelV4Message, LanguageModelV4ToolCall } from "@ai-sdk/provider";
import { BudgetMeter } from "../log/agent/budget.ts";
import { KeelsonError } from "../log/errors.ts";
import type { JsonObject } from "../log/json/value.ts";
import { type Checked, check, type Schema } from "../tools/schema.ts";
import type { Runtime } from "../workflow/runtime.ts";
import { now } from "../workflow/values.ts";
import { ask } from "../workflow/waits.ts";
import type { Agent } from "./agent.ts";
import { argumentsOf, assistantMessage, openingMessages, textOf, userMessage } from "./conversation.ts";
import { callModel } from "./model-call.ts";
import { ANSWER_TOOL, fromArguments, toOffer } from "./offers.ts";
import { recordedRefusal, refuse } from "./refusals.ts";
import type { Reply } from "./reply.ts";
import type { RequestHead } from "./requests.ts";
import { type AgentSpec, limitsOf } from "./spec.ts";
import { type Output, TurnTools } from "./turn-tools.ts";

export interface LoopOptions {
  /** Replaces the agent's own. With null the output is the reply's text. */
  outputSchema?: JsonObject | null;
  /** The stored spec that governs, when it is not the loaded agent's. */
  spec?: AgentSpec;
  /** Asked before each turn; it gives a spec to go on under. */
  adopt?(): AgentSpec | undefined;
}

/** What follows from one spec. */
interface Terms {
  spec: AgentSpec;
  head: RequestHead;
  system: LanguageModelV4Message[];
  answer: { offered: JsonObject; schema: Schema } | undefined;
}

const MOST_MISSED_ANSWERS = 10;

/** Runs an agent in the given run's log, with budget counters of its own, and gives its output. */
export function runAgent(runtime: Runtime, agent: Agent, input: unknown, options: LoopOptions = {}): Promise<unknown> {
  return new Loop(runtime, agent, options).run(input);
}

class Loop {
  private readonly runtime: Runtime;
  private readonly agent: Agent;
  private readonly options: LoopOptions;
  private readonly tools: TurnTools;
  private readonly meter = new BudgetMeter();
  private readonly messages: LanguageModelV4Message[] = [];
  private terms: Terms;
  /** Turns in a row that did nothing but fail to answer. */
  private misses = 0;

  constructor(runtime: Runtime, agent: Agent, options: LoopOptions) {
    this.runtime = runtime;
    this.agent = agent;
    this.options = options;
    this.tools = new TurnTools(runtime, agent.parts.tools);
    this.terms = this.termsOf(options.spec ?? agent.spec);
  }

  async run(input: unknown): Promise<unknown> {
    for (const message of openingMessages(input)) this.messages.push(message);
    for (;;) {
      await this.beginTurn();
      const { content } = await this.askModel();
      this.messages.push(assistantMessage(content));
      const calls = content.filter((part) => part.type === "tool-call").filter((call) => !call.providerExecuted);
      const { answer } = this.terms;
      const [first] = calls;
      if (first === undefined && answer === undefined) return textOf(content);
      if (first === undefined) {
        this.miss("it replied with text");
        this.messages.push(userMessage(`Give your final answer by calling the tool ${ANSWER_TOOL}.`));
      } else if (answer && calls.length === 1 && first.toolName === ANSWER_TOOL) {
        let faults = recordedRefusal(this.runtime, first.toolCallId);
        if (faults === undefined) {
          const checked = await checkAnswer(answer, first);
          if (!checked.violations) return checked.value;
          faults = refuse(this.runtime, first.toolCallId, checked.violations.join("; "));
        }
        this.miss(faults);
        this.report(calls, () => ({ type: "error-text", value: `The answer does not fit: ${faults}.` }));
      } else await this.runTools(calls);
    }
  }

  private async beginTurn(): Promise<void> {
    const { runtime, meter } = this;
    for (let isTimed = false; ; ) {
      for (let spec = this.options.adopt?.(); spec; spec = this.options.adopt?.()) this.terms = this.termsOf(spec);
      const limits = limitsOf(this.terms.spec);
      if (limits.wall_time_seconds !== undefined && !isTimed) {
        meter.observeTime(now(runtime).toISOString());
        isTimed = true;
      }
      const crossing = meter.test(limits);
      if (crossing === undefined) return;
      meter.extend((await ask(runtime, { kind: "BudgetExceeded", payload: crossing })).input);
    }
  }

  private askModel(): Promise<Reply> {
    const { model, settings, extras, stream } = this.agent.parts;
    const { spec, head, system } = this.terms;
    const loop = { meter: this.meter, limits: limitsOf(spec) };
    const messages = [...system, ...this.messages];
    return callModel(this.runtime, { model, settings, extras, stream, head, messages, loop });
  }

  private async runTools(calls: LanguageModelV4ToolCall[]): Promise<void> {
    const { spec, answer } = this.terms;
    const real = calls.filter(({ toolName }) => answer === undefined || toolName !== ANSWER_TOOL);
    if (real.length === 0) this.miss("it gave several answers at once");
    else this.misses = 0;
    const outputs = await this.tools.run(real, spec.tools);
    const alone: Output = { type: "error-text", value: `Call ${ANSWER_TOOL} alone, once the other calls are done.` };
    this.report(calls, (call) => outputs[real.indexOf(call)] ?? alone);
  }

  private report(calls: LanguageModelV4ToolCall[], outputOf: (call: LanguageModelV4ToolCall) => Output): void {
    const content = calls.map((call) => {
      const { toolCallId, toolName } = call;
      return { type: "tool-result" as const, toolCallId, toolName, output: outputOf(call) };
    });
    this.messages.push({ role: "tool", content });
  }

  private miss(why: string): void {
    if (++this.misses < MOST_MISSED_ANSWERS) return;
    throw new KeelsonError("invalid_output", {
      message: `The agent ${this.agent.name} gave no answer that fits in ${this.misses} turns. The last time, ${why}.`,
      hint: "Loosen the output schema, explain it in the instructions, or use a model that can call tools.",
    });
  }

  private termsOf(spec: AgentSpec): Terms {
    const { outputSchema: offered = spec.output_schema } = this.options;
    const { spec: own, parts } = this.agent;
    // The schema in code can refine and transform, so it is used wherever it is the one that was offered.
    const isOwn = JSON.stringify(offered) === JSON.stringify(own.output_schema);
    const tools = spec.tools.map(({ name, description, input_schema }) => toOffer(name, description, input_schema));
    if (offered) tools.push(toOffer(ANSWER_TOOL, "Gives the final answer. Call it alone, as the last step.", offered));
    return {
      spec,
      head: {
        model: spec.model,
        ...(tools.length > 0 && { tools }),
        ...(offered && { toolChoice: { type: "required" } }),
      },
      system: spec.system_prompt ? [{ role: "system", content: spec.system_prompt }] : [],
      answer: offered ? { offered, schema: (isOwn && parts.outputSchema) || offered } : undefined,
    };
  }
}

function checkAnswer(
  { offered, schema }: NonNullable<Terms["answer"]>,
  call: LanguageModelV4ToolCall,
): Checked<unknown> | Promise<Checked<unknown>> {
  const given = argumentsOf(call);
  return given === undefined ? { violations: ["it is not valid JSON"] } : check(schema, fromArguments(offered, given));
}
