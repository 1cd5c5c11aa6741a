import { handled } from "../kernel/deferred.ts";
import type { AgentEvent } from "../log/agent/events.ts";
import type { AgentEntry } from "./recording.ts";

/** What one kind of operation does. */
export interface Behaviour {
  /**
   * A `wait` is simply closed by a cancel or by the end of the function. `work` is interrupted, and the run goes on
   * only once its outcome is logged.
   */
  kind: "wait" | "work";
  /** Starts whatever will bring the outcome. It is called only when the log has none, and never in a preview. */
  activate(): void;
  /** Takes an outcome, the same way live and in replay. */
  settle(event: AgentEvent): void;
  /** Tells active work to stop. */
  interrupt?(): void;
}

export interface OperationHost {
  closed(subject: number | string): void;
  /** Holds a rejection back until the cancel is delivered. */
  deferToCancel(reject: (error: unknown) => void): void;
}

/** Something that code has asked for and is waiting on. */
export class Operation<Value> {
  /** The command that opened it. */
  readonly entry: AgentEntry;
  readonly subject: number | string;
  /** It was logged by this process, so it has certainly not begun. */
  readonly isNew: boolean;
  readonly promise: Promise<Value>;
  behaviour: Behaviour | undefined;
  /** The run was cancelled, or its function ended, while this was open. */
  interrupted = false;
  isOpen = true;
  private readonly host: OperationHost;
  private fulfil!: (value: Value) => void;
  private throwIn!: (error: unknown) => void;
  private cleanups: (() => void)[] | undefined;

  constructor(host: OperationHost, entry: AgentEntry, subject: number | string, isNew: boolean) {
    this.host = host;
    this.entry = entry;
    this.subject = subject;
    this.isNew = isNew;
    this.promise = new Promise((fulfil, refuse) => {
      this.fulfil = fulfil;
      this.throwIn = refuse;
    });
  }

  onClose(cleanup: () => void): void {
    this.cleanups = [...(this.cleanups ?? []), cleanup];
  }

  /** After an interruption code hears of the cancel instead, so that its next call, as in `finally`, runs normally. */
  resolve(value: Value): void {
    this.close();
    if (this.interrupted) this.host.deferToCancel((error) => this.refuse(error));
    else this.fulfil(value);
  }

  reject(error: unknown): void {
    this.close();
    if (this.interrupted) this.host.deferToCancel((cancel) => this.refuse(cancel));
    else this.refuse(error);
  }

  private refuse(error: unknown): void {
    void handled(this.promise);
    this.throwIn(error);
  }

  private close(): void {
    this.isOpen = false;
    this.host.closed(this.subject);
    if (this.cleanups) for (const cleanup of this.cleanups) cleanup();
  }
}
