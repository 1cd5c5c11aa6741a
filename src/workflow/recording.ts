import type { Entry } from "../kernel/vocabulary.ts";
import type { AgentEvent } from "../log/agent/events.ts";
import { roleOf, subjectOf } from "./roles.ts";

export type AgentEntry = Entry<AgentEvent>;

/** A log as replay reads it: commands and outcomes each in their own order, and notes by call. */
export class Recording {
  private readonly commands: AgentEntry[] = [];
  private readonly outcomes: AgentEntry[] = [];
  private notes: Map<unknown, AgentEntry[]> | undefined;
  private commandsUsed = 0;
  private outcomesUsed = 0;

  constructor(history: readonly AgentEntry[]) {
    for (const entry of history) {
      const role = roleOf(entry.event);
      if (role === "command") this.commands.push(entry);
      else if (role === "outcome") this.outcomes.push(entry);
      else if (role === "note") this.addNote(entry);
    }
  }

  get nextCommand(): AgentEntry | undefined {
    return this.commands[this.commandsUsed];
  }

  useCommand(): void {
    this.commandsUsed++;
  }

  /** The next outcome, once the code has asked for everything that was logged before it. */
  takeOutcome(): AgentEntry | undefined {
    const outcome = this.outcomes[this.outcomesUsed];
    if (outcome === undefined || (this.nextCommand?.position ?? Infinity) < outcome.position) return undefined;
    this.outcomesUsed++;
    return outcome;
  }

  notesOf(position: number): readonly AgentEntry[] {
    return this.notes?.get(position) ?? [];
  }

  private addNote(entry: AgentEntry): void {
    this.notes ??= new Map();
    const subject = subjectOf(entry.event);
    const notes = this.notes.get(subject);
    if (notes) notes.push(entry);
    else this.notes.set(subject, [entry]);
  }
}
