import type { PayloadOf } from "../log/agent/events.ts";
import { KeelsonError } from "../log/errors.ts";
import { fromWire } from "../log/value-codec.ts";
import { readFailure } from "./tool-output.ts";

type Reject = (error: unknown) => void;

/** A logged cancel. Code hears of it once, after all the work that it interrupted has settled. */
export class Cancellation {
  readonly reason: string | undefined;
  isDelivered = false;
  private readonly waiting: Reject[] = [];
  /** Calls that it found in flight, and that succeeded all the same. */
  private readonly completed: { tool: string; input: unknown; output: unknown }[] = [];

  constructor(reason: string | undefined) {
    this.reason = reason;
  }

  hold(reject: Reject): void {
    if (!this.isDelivered) this.waiting.push(reject);
  }

  noteCall({ tool, input }: PayloadOf<"ToolCallRequested">, { output }: PayloadOf<"ToolCallCompleted">): void {
    if (this.isDelivered || readFailure(output)) return;
    this.completed.push({ tool, input: fromWire(input), output: fromWire(output) });
  }

  /** False when it has been delivered before, or no code is waiting to hear. */
  deliver(): boolean {
    if (this.isDelivered || this.waiting.length === 0) return false;
    this.isDelivered = true;
    const error = new KeelsonError("cancelled", {
      message: `The run was cancelled${this.reason ? `: ${this.reason}` : "."}`,
      details: { completed: this.completed },
    });
    for (const reject of this.waiting) reject(error);
    return true;
  }
}
