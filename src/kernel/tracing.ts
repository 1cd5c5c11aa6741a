import { createRequire } from "node:module";
import type * as Otel from "@opentelemetry/api";
import type { RunRow } from "../store/rows.ts";

/** Names and numbers only: a span never holds inputs, outputs or messages, and so no secret. */
export interface SpanPlan<Value> {
  name: string;
  attributes: Otel.Attributes;
  /** The call goes to a remote service that the span describes, as a model call does. */
  isClient?: boolean;
  result?(value: Value): Otel.Attributes;
}

/** A span that later ones, in any process, hang under. */
export type SpanLink = Pick<Otel.SpanContext, "traceId" | "spanId" | "traceFlags">;

const require = createRequire(import.meta.url);
const REGISTRY = Symbol.for("opentelemetry.js.api.1");

/** Loading the API would slow every start, so it waits until the app has registered a tracer provider. */
function api(): typeof Otel | undefined {
  return (globalThis as { [REGISTRY]?: { trace?: unknown } })[REGISTRY]?.trace
    ? require("@opentelemetry/api")
    : undefined;
}

export function activeSpan(): SpanLink | undefined {
  const span = api()?.trace.getActiveSpan();
  return span && linkTo(span);
}

/** One span for a stretch in which this process drives a run, and one under it for each attempt that goes out. */
export class RunTrace {
  readonly link: SpanLink;
  private readonly otel: typeof Otel;
  private readonly span: Otel.Span;
  private readonly runId: string;

  static begin(run: RunRow, parent: SpanLink | undefined): RunTrace | undefined {
    const otel = api();
    return otel && new RunTrace(otel, run, parent);
  }

  private constructor(otel: typeof Otel, { id, kind, name }: RunRow, parent: SpanLink | undefined) {
    const subject = kind === "agent" ? "agent" : "workflow";
    const attributes = {
      "gen_ai.operation.name": `invoke_${subject}`,
      [`gen_ai.${subject}.name`]: name,
      "keelson.run.id": id,
      "keelson.run.kind": kind,
    };
    const { trace, ROOT_CONTEXT } = otel;
    const context = parent ? trace.setSpanContext(ROOT_CONTEXT, { ...parent, isRemote: true }) : ROOT_CONTEXT;
    this.otel = otel;
    this.runId = id;
    this.span = trace.getTracer("keelson").startSpan(`invoke_${subject} ${name}`, { attributes }, context);
    this.link = linkTo(this.span);
  }

  end(status: string): void {
    this.span.setAttribute("keelson.run.status", status);
    if (status === "failed") this.fail(this.span, "run_failed");
    this.span.end();
  }

  /** `within` makes the span the active one; `end` takes the call's value, or the type of its failure. */
  attempt<Value>(plan: SpanPlan<Value>): AttemptSpan<Value> {
    const { trace, context, ROOT_CONTEXT, SpanKind } = this.otel;
    const attributes = { ...plan.attributes, "keelson.run.id": this.runId };
    const options = { attributes, kind: plan.isClient ? SpanKind.CLIENT : SpanKind.INTERNAL };
    const span = trace.getTracer("keelson").startSpan(plan.name, options, trace.setSpan(ROOT_CONTEXT, this.span));
    return {
      within: (work) => context.with(trace.setSpan(ROOT_CONTEXT, span), work),
      end: (outcome) => {
        if ("value" in outcome) span.setAttributes(plan.result?.(outcome.value) ?? {});
        else this.fail(span, outcome.errorType);
        span.end();
      },
    };
  }

  private fail(span: Otel.Span, errorType: string): void {
    span.setAttribute("error.type", errorType).setStatus({ code: this.otel.SpanStatusCode.ERROR });
  }
}

export interface AttemptSpan<Value> {
  within<Result>(work: () => Result): Result;
  end(outcome: { value: Value } | { errorType: string }): void;
}

export function toolSpan(name: string, more: Otel.Attributes = {}): SpanPlan<unknown> {
  const attributes = { "gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name, ...more };
  return { name: `execute_tool ${name}`, attributes };
}

function linkTo(span: Otel.Span): SpanLink {
  const { traceId, spanId, traceFlags } = span.spanContext();
  return { traceId, spanId, traceFlags };
}
