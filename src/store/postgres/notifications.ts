import { randomUUID } from "node:crypto";
import type { Client } from "pg";
import type { Database } from "./database.ts";

/** Told the job queues that have new work, or nothing when any of them may. */
type Listener = (queues: string[] | undefined) => void;

const GAP_MS = 25;
/** Only readers wait for a step's entries, and each notification costs every worker a query. */
const PROGRESS_GAP_MS = 100;
/** The safety net, for a notification lost with its sender, with our connection, or in a pooler. */
const POLL_MS = 1000;
/** A payload holds 8,000 bytes. Queues beyond these are found by polling. */
const MAX_QUEUES = 80;

/** Runs `work` at once, or once more when the gap since its last run is over. */
class Throttle {
  private readonly gapMs: number;
  private readonly work: () => void;
  private timer: NodeJS.Timeout | undefined;
  private wanted = false;

  constructor(gapMs: number, work: () => void) {
    this.gapMs = gapMs;
    this.work = work;
  }

  request(): void {
    this.wanted = true;
    if (this.timer === undefined) this.flush();
  }

  flush(): void {
    clearTimeout(this.timer);
    this.timer = this.wanted ? setTimeout(() => this.flush(), this.gapMs) : undefined;
    if (!this.wanted) return;
    this.wanted = false;
    this.work();
  }
}

/**
 * Tells every process on the store that something was committed. NOTIFY follows the commit and is not part of it,
 * because transactions that notify take a server-wide lock and so commit one at a time.
 */
export class Notifications {
  private readonly database: Database;
  private readonly newClient: () => Client;
  private readonly sender = randomUUID();
  private readonly listeners = new Set<Listener>();
  private readonly unsent = new Set<string>();
  private readonly unheard = new Set<string>();
  private readonly sending = new Throttle(GAP_MS, () => this.send());
  private readonly progressing = new Throttle(PROGRESS_GAP_MS, () => this.sending.request());
  private readonly hearing = new Throttle(GAP_MS, () => this.tell(drain(this.unheard)));
  private client: Client | undefined;
  private poll: NodeJS.Timeout | undefined;

  constructor(database: Database, newClient: () => Client) {
    this.database = database;
    this.newClient = newClient;
  }

  announce(queues: string[]): void {
    for (const queue of queues) this.unsent.add(queue);
    this.sending.request();
  }

  /** For a commit that has only made logs longer. */
  announceProgress(): void {
    this.progressing.request();
  }

  subscribe(listener: Listener): () => void {
    this.listeners.add(listener);
    this.poll ??= setInterval(() => {
      this.listen();
      this.tell(undefined);
    }, POLL_MS);
    this.listen();
    return () => {
      this.listeners.delete(listener);
      if (this.listeners.size === 0) this.stopListening();
    };
  }

  /** Sends what is still to be announced. */
  close(): void {
    this.listeners.clear();
    this.stopListening();
    this.progressing.flush();
    this.sending.flush();
  }

  private send(): void {
    const queues = drain(this.unsent);
    const payload = [this.sender, ...queues.slice(0, MAX_QUEUES)].join(" ");
    this.database.prepared("SELECT pg_notify($1, $2)", this.database.schema, payload).catch(leaveToPolling);
    this.hear(queues);
  }

  private hear(queues: string[]): void {
    for (const queue of queues) this.unheard.add(queue);
    this.hearing.request();
  }

  private tell(queues: string[] | undefined): void {
    for (const listener of [...this.listeners]) listener(queues);
  }

  private listen(): void {
    if (this.client) return;
    const client = this.newClient();
    this.client = client;
    const drop = (): void => {
      if (this.client === client) this.client = undefined;
      client.end().catch(leaveToPolling);
    };
    client.on("error", drop).on("notification", ({ payload = "" }) => {
      const [sender, ...queues] = payload.split(" ");
      if (sender !== this.sender) this.hear(queues);
    });
    client
      .connect()
      .then(() => client.query(`LISTEN "${this.database.schema}"`))
      // Whatever was committed before that went unheard.
      .then(() => this.tell(undefined), drop);
  }

  private stopListening(): void {
    clearInterval(this.poll);
    this.client?.end().catch(leaveToPolling);
    this.poll = this.client = undefined;
  }
}

function leaveToPolling(): void {}

function drain(set: Set<string>): string[] {
  const items = [...set];
  set.clear();
  return items;
}
