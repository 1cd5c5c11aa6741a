import type { TokenPart } from "../engine/tokens.ts";
import { describeError } from "../log/errors.ts";
import { fromWire, toWire } from "../log/value-codec.ts";
import type { Run } from "./wire.ts";

/** A chunk of the AI SDK's UI message stream. */
export type Chunk = { type: string; [field: string]: unknown };

type Prose = "text" | "reasoning";

/** Writes a run as one assistant message, with a step for each model call, or for calls that overlap. */
export class MessageWriter {
  /** What the present step has said, by the call that said it. */
  #step: { call: number | undefined; chunk: Chunk }[] | undefined;
  /** The model calls that have not finished, each with the part that it has open. */
  readonly #speaking = new Map<number, { type: Prose; id: string } | undefined>();
  #parts = 0;
  #requests = "[]";

  write(part: TokenPart): Chunk[] {
    const { call } = part;
    const toolCallId = `call-${call}`;
    switch (part.type) {
      case "text":
      case "reasoning":
        return this.#prose(call, part.type, part.delta);
      case "drop":
        return this.#drop(call);
      case "finish": {
        const chunks = [...this.#beginStep(), ...this.#say(call, this.#endOf(call))];
        this.#speaking.delete(call);
        return chunks;
      }
      case "tool-call":
        return this.#say(call, [
          { type: "tool-input-available", toolCallId, toolName: part.tool, input: toWire(part.input ?? {}) },
        ]);
      case "tool-result":
        return this.#say(call, [
          part.isError
            ? { type: "tool-output-error", toolCallId, errorText: describeError(part.output) }
            : { type: "tool-output-available", toolCallId, output: toWire(part.output) },
        ]);
    }
  }

  /** One data part, replaced in place, lists what needs a person. */
  requests({ requests }: Pick<Run, "requests">): Chunk[] {
    const ids = JSON.stringify(requests.map(({ id }) => id));
    if (ids === this.#requests) return [];
    this.#requests = ids;
    return this.#say(undefined, [{ type: "data-requests", id: "requests", data: requests }]);
  }

  end({ id, status, reason, output, error }: Run): Chunk[] {
    const chunks = [...this.#speaking.keys()].flatMap((call) => this.#endOf(call));
    chunks.push(...this.requests({ requests: [] }), ...(this.#step ? [{ type: "finish-step" }] : []));
    chunks.push({ type: "message-metadata", messageMetadata: { runId: id, status, output } });
    if (status === "cancelled" || status === "abandoned") return [...chunks, { type: "abort", reason }];
    if (status !== "failed") return [...chunks, { type: "finish", finishReason: "stop" }];
    return [...chunks, { type: "error", errorText: reason ?? describeError(fromWire(error ?? null)) }];
  }

  #beginStep(): Chunk[] {
    if (this.#speaking.size > 0 || this.#step?.length === 0) return [];
    const chunks = [...(this.#step ? [{ type: "finish-step" }] : []), { type: "start-step" }];
    this.#step = [];
    return chunks;
  }

  #prose(call: number, type: Prose, delta: string): Chunk[] {
    const boundary = this.#beginStep();
    const chunks: Chunk[] = [];
    let open = this.#speaking.get(call);
    if (open?.type !== type) {
      open = { type, id: String(this.#parts++) };
      chunks.push(...this.#endOf(call), { type: `${type}-start`, id: open.id });
      this.#speaking.set(call, open);
    }
    return [...boundary, ...this.#say(call, [...chunks, { type: `${type}-delta`, id: open.id, delta }])];
  }

  /** The protocol can only take back a whole step, so what other calls said in it is said again. */
  #drop(call: number): Chunk[] {
    if (!this.#step || !this.#speaking.has(call)) return [];
    this.#speaking.delete(call);
    this.#step = this.#step.filter((said) => said.call !== call);
    return [{ type: "reset-step" }, ...this.#step.map(({ chunk }) => chunk)];
  }

  #endOf(call: number): Chunk[] {
    const open = this.#speaking.get(call);
    return open ? [{ type: `${open.type}-end`, id: open.id }] : [];
  }

  #say(call: number | undefined, chunks: Chunk[]): Chunk[] {
    for (const chunk of chunks) this.#step?.push({ call, chunk });
    return chunks;
  }
}
