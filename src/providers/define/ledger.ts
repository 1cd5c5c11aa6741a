import type { ProviderMemory } from "../../flow/provider.ts";
import type { ActionOutcome } from "../../log/flow/events.ts";

const LAST_TERMINAL = "keelson:terminal";
const sentKey = (callId: string): string => `keelson:sent:${callId}`;

/** Which mutations left this provider. A call is entered before it is sent, so one with no entry never was. */
export class Ledger {
  readonly #memory: ProviderMemory;

  constructor(memory: ProviderMemory) {
    this.#memory = memory;
  }

  enter(callId: string): Promise<void> {
    return this.#memory.set(sentKey(callId), true);
  }

  async has(callId: string): Promise<boolean> {
    return (await this.#memory.get(sentKey(callId))) !== undefined;
  }

  /** Only the last is kept: a flow has one call open, and its log holds the earlier terminals. */
  settle(callId: string, outcome: ActionOutcome): Promise<void> {
    return this.#memory.set(LAST_TERMINAL, { callId, outcome });
  }

  async terminal(callId: string): Promise<ActionOutcome | undefined> {
    const last = (await this.#memory.get(LAST_TERMINAL)) as { callId: string; outcome: ActionOutcome } | undefined;
    return last?.callId === callId ? last.outcome : undefined;
  }
}
