import type { Clock } from "./clock.ts";
import type { Mail } from "./mail.ts";

interface Alarm {
  atMs: number;
  ring(): void;
  disarm?: () => void;
}

/**
 * What reaches a run from outside: mail and alarms. After downtime both may be waiting, and they are handed over in
 * the order in which they happened, so that a signal sent before a deadline still beats it.
 */
export class Arrivals {
  private readonly clock: Clock;
  private readonly alarms = new Set<Alarm>();
  private due: Alarm[] = [];
  private mail: Mail[] = [];
  private listener: ((mail: Mail) => void) | undefined;
  private paused = false;
  private notify: (() => void) | undefined;

  constructor(clock: Clock) {
    this.clock = clock;
  }

  get hasAny(): boolean {
    return this.mail.length > 0 || this.due.length > 0;
  }

  get nextAlarmAtMs(): number | undefined {
    let earliest: number | undefined;
    for (const { atMs } of this.alarms) earliest = Math.min(atMs, earliest ?? atMs);
    return earliest;
  }

  listen(listener: (mail: Mail) => void): void {
    this.listener = listener;
    this.handOver();
  }

  receive(mail: Mail[]): void {
    this.mail = this.mail.concat(mail);
    if (mail.length > 0) this.handOver();
  }

  take(type: Mail["type"]): Mail | undefined {
    const index = this.mail.findIndex((mail) => mail.type === type);
    return index < 0 ? undefined : this.mail.splice(index, 1)[0];
  }

  /** Returns a function that cancels the alarm. It never rings before this call has returned. */
  alarm(atMs: number, ring: () => void): () => void {
    const alarm: Alarm = { atMs, ring };
    this.alarms.add(alarm);
    const delayMs = atMs - this.clock.now();
    if (delayMs > 0) {
      const fire = (): void => {
        this.due.push(alarm);
        this.handOver();
      };
      alarm.disarm = this.clock.setTimer(delayMs, fire, "wake");
    } else if (this.due.push(alarm) === 1) queueMicrotask(() => this.handOver());
    return () => {
      alarm.disarm?.();
      this.alarms.delete(alarm);
    };
  }

  /** Holds everything back until `resume`, and calls `notify` when there is something. */
  pause(notify: () => void): void {
    this.paused = true;
    this.notify = notify;
  }

  resume(): void {
    this.paused = false;
    this.handOver();
  }

  close(): void {
    this.pause(() => {});
    for (const alarm of this.alarms) alarm.disarm?.();
  }

  private handOver(): void {
    const { listener, mail, due } = this;
    if (this.paused && this.hasAny) this.notify?.();
    if (this.paused || listener === undefined) return;
    this.mail = [];
    this.due = [];
    due.sort((a, b) => a.atMs - b.atMs);
    let next = 0;
    const ringBefore = (ms: number): void => {
      for (let alarm = due[next]; alarm && alarm.atMs < ms; alarm = due[++next]) {
        if (this.alarms.delete(alarm)) alarm.ring();
      }
    };
    for (const item of mail) {
      ringBefore(item.atMs);
      listener(item);
    }
    ringBefore(Number.POSITIVE_INFINITY);
  }
}
