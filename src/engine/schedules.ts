import type { Cron } from "croner";
import type { Definition } from "../kernel/definition.ts";
import type { Kernel } from "../kernel/kernel.ts";
import { checkName, documentBlobs } from "../kernel/new-run.ts";
import { describeError, KeelsonError } from "../log/errors.ts";
import { refuseUnknownKeys } from "../log/settings.ts";
import type { NewRun, RecordWrite } from "../store/rows.ts";
import { expectDefinition } from "../workflow/context.ts";
import { planRun, type StartOptions } from "./start.ts";

/** Starts a run at each tick, once, however many processes declare it. */
export interface Schedule extends Pick<StartOptions, "labels" | "queue" | "queueKey" | "budget" | "supervise"> {
  /** A run's id is this name, "@" and the time of its tick. */
  name: string;
  /** Five fields, or six with seconds first. */
  cron: string;
  /** An IANA name such as "Europe/Oslo". Default: UTC. */
  timezone?: string;
  definition: Definition;
  /** The input, or a function of the tick's time that gives it. */
  input?: unknown;
  /** For ticks that no process was up for: run the "latest" (default), "all" (the last 1,000), or "skip" them. */
  missed?: "latest" | "all" | "skip";
}

export interface ScheduleState {
  name: string;
  cron: string;
  timezone: string;
  /** The name of what it starts. */
  definition: string;
  lastRunId?: string;
  nextAtMs?: number;
}

/** Every tick up to `throughMs` has been dealt with. */
type Stored = Omit<ScheduleState, "nextAtMs"> & { throughMs: number };

const PREFIX = "schedule/";
const MOST_MISSED = 1000;
const MISSED_AFTER_MS = 60_000;
const RETRY_MS = 1000;
const SETTINGS = [
  ...["name", "cron", "timezone", "definition", "input", "missed"],
  ...["labels", "queue", "queueKey", "budget", "supervise"],
];

export function checkSchedules(schedules: readonly Schedule[]): void {
  const names = new Set<string>();
  for (const schedule of schedules) {
    refuseUnknownKeys("invalid_schedule", "A schedule", schedule, SETTINGS);
    const { name, definition, missed = "latest" } = schedule;
    checkName("the name of a schedule", name);
    expectDefinition(definition);
    if (names.has(name)) throw invalid(name, "is declared twice", "Give each schedule a name of its own.");
    if (!["latest", "all", "skip"].includes(missed)) {
      throw invalid(name, `has missed: "${missed}"`, 'Use "latest", "all" or "skip".');
    }
    names.add(name);
  }
}

/** A tick's run is created in the commit that moves the schedule's record past it, so only one process can do it. */
export class Scheduler {
  private readonly kernel: Kernel;
  private readonly schedules: readonly Schedule[];
  private readonly declared = new Map<string, [Schedule, Cron]>();
  private readonly timers = new Map<Schedule, () => void>();
  private readonly ticking = new Set<Promise<void>>();
  private stopped = false;

  constructor(kernel: Kernel, schedules: readonly Schedule[]) {
    this.kernel = kernel;
    this.schedules = schedules;
  }

  async begin(): Promise<void> {
    const parsed = await Promise.all(
      this.schedules.map(async (schedule) => [schedule, await parse(schedule)] as const),
    );
    for (const [schedule] of parsed) if (typeof schedule.input !== "function") await this.runAt(schedule, 0);
    for (const [schedule, cron] of parsed) {
      this.declared.set(PREFIX + schedule.name, [schedule, cron]);
      await this.declare(schedule, cron);
      await this.tick(schedule, cron);
    }
  }

  /** For a job queue's delivery. */
  async offer(key: string): Promise<void> {
    const declared = this.declared.get(key);
    if (declared) await this.tick(...declared);
  }

  async stop(): Promise<void> {
    this.stopped = true;
    for (const disarm of this.timers.values()) disarm();
    await Promise.all(this.ticking);
  }

  async list(): Promise<ScheduleState[]> {
    const now = new Date(this.kernel.clock.now());
    const records = await this.kernel.store.records(PREFIX);
    return Promise.all(
      records.map(async ({ value }) => {
        const { throughMs: _throughMs, ...state }: Stored = JSON.parse(value);
        return { ...state, nextAtMs: (await parse(state)).nextRun(now)?.getTime() };
      }),
    );
  }

  /** A schedule that is new, or has new times, has missed nothing. */
  private async declare(schedule: Schedule, times: Cron): Promise<void> {
    const { name, cron, timezone = "UTC", definition } = schedule;
    const { stored, write } = await this.read(schedule, times);
    const hasSameTimes = stored?.cron === cron && stored.timezone === timezone;
    if (hasSameTimes && stored.definition === definition.name) return;
    const throughMs = hasSameTimes ? stored.throughMs : Math.max(this.kernel.clock.now(), stored?.throughMs ?? 0);
    const declared = { ...stored, name, cron, timezone, definition: definition.name, throughMs };
    await this.kernel.committer.submit({ type: "write", records: [write(declared)] });
  }

  private async tick(schedule: Schedule, cron: Cron): Promise<void> {
    if (this.stopped) return;
    const { clock } = this.kernel;
    const nowMs = clock.now();
    let nextMs = cron.nextRun(new Date(nowMs))?.getTime();
    const work = this.fire(schedule, cron, nowMs).catch((error) => {
      const message = `The schedule "${schedule.name}" could not start its run`;
      this.kernel.report(new KeelsonError("schedule_failed", { message, cause: error }));
      nextMs = nowMs + RETRY_MS;
    });
    this.ticking.add(work);
    await work;
    this.ticking.delete(work);
    this.timers.get(schedule)?.();
    if (this.stopped || nextMs === undefined) return;
    this.timers.set(
      schedule,
      clock.setTimer(nextMs - clock.now(), () => void this.tick(schedule, cron), "wake"),
    );
  }

  private async fire(schedule: Schedule, cron: Cron, nowMs: number): Promise<void> {
    const { stored, write } = await this.read(schedule, cron);
    if (stored === undefined) return;
    const sinceMs = Math.max(stored.throughMs, schedule.missed === "skip" ? nowMs - MISSED_AFTER_MS : 0);
    const ticks = lastTicks(cron, sinceMs, nowMs, schedule.missed === "all" ? MOST_MISSED : 1);
    const create = await Promise.all(ticks.map((atMs) => this.runAt(schedule, atMs)));
    if (create.length === 0) return;
    const { ok } = await this.kernel.committer.submit({
      type: "write",
      create,
      blobs: create.flatMap(({ id }) => documentBlobs(schedule.definition, id)),
      records: [write({ ...stored, throughMs: Number(ticks.at(-1)), lastRunId: create.at(-1)?.id })],
    });
    if (!ok) await this.fire(schedule, cron, nowMs);
  }

  private async runAt(schedule: Schedule, atMs: number): Promise<NewRun> {
    const { name, cron: _cron, timezone: _timezone, missed: _missed, definition, input, ...options } = schedule;
    const tick = new Date(atMs);
    const id = `${name}@${tick.toISOString().replace(".000", "")}`;
    const labels = { ...options.labels, schedule: name };
    return planRun(this.kernel, definition, typeof input === "function" ? await input(tick) : input, {
      ...options,
      id,
      labels,
    });
  }

  private async read(
    { name, definition }: Schedule,
    cron: Cron,
  ): Promise<{ stored?: Stored; write(next: Stored): RecordWrite }> {
    const key = PREFIX + name;
    const record = await this.kernel.store.record(key);
    return {
      stored: record && JSON.parse(record.value),
      write(next) {
        const atMs = cron.nextRun(new Date(next.throughMs))?.getTime();
        const wake = atMs === undefined ? undefined : { atMs, route: definition.driver.key };
        return { key, value: JSON.stringify(next), ifVersion: record?.version ?? 0, wake };
      },
    };
  }
}

/** The last ticks after one time and up to another. The window widens backwards, so a long outage costs little. */
function lastTicks(cron: Cron, afterMs: number, throughMs: number, count: number): number[] {
  for (let windowMs = count * 1000; ; windowMs *= 2) {
    const fromMs = Math.max(afterMs, throughMs - windowMs);
    const ticks: number[] = [];
    for (let tick = cron.nextRun(new Date(fromMs)); tick && +tick <= throughMs; tick = cron.nextRun(tick)) {
      if (+tick > (ticks.at(-1) ?? fromMs)) ticks.push(+tick);
      else break;
    }
    if (ticks.length >= count || fromMs === afterMs) return ticks.slice(-count);
  }
}

async function parse({ name, cron, timezone = "UTC" }: Pick<Schedule, "name" | "cron" | "timezone">): Promise<Cron> {
  const { Cron } = await import("croner");
  try {
    const parsed = new Cron(cron, { timezone });
    if (parsed.nextRun(new Date(0)) === null) throw new Error("no date matches it");
    return parsed;
  } catch (error) {
    const hint = 'For example: { cron: "30 9 * * MON-FRI", timezone: "Europe/Oslo" }.';
    throw invalid(name, `has a cron pattern or time zone that cannot be used: ${describeError(error)}`, hint);
  }
}

function invalid(name: string, fault: string, hint: string): KeelsonError {
  return new KeelsonError("invalid_schedule", { message: `The schedule "${name}" ${fault}.`, hint });
}
