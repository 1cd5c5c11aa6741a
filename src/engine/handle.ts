import type { Kernel } from "../kernel/kernel.ts";
import type { Preview } from "../kernel/preview.ts";
import { outputOf } from "../workflow/child.ts";
import type { Resolution } from "../workflow/doubt.ts";
import { type ContinueOptions, continueRun, type PreviewOptions, previewRun } from "./continue.ts";
import { type EventOptions, type RunEvent, readEvents } from "./events.ts";
import { findRun } from "./find-run.ts";
import type { ForkOptions, ForkResult } from "./fork.ts";
import { type RunState, readState } from "./state.ts";
import { abandon, answer, cancel, signal, stop } from "./steer.ts";
import type { TokenOptions, TokenPart } from "./tokens.ts";
import { type WaitOptions, waitForRest, waitForResult } from "./wait.ts";

/** One run, from any process. It holds nothing but the id. */
export class Run<Output = unknown> {
  readonly id: string;
  readonly #kernel: Kernel;

  /** @internal */
  constructor(kernel: Kernel, id: string) {
    this.#kernel = kernel;
    this.id = id;
  }

  async state(): Promise<RunState<Output>> {
    return (await readState(this.#kernel, await findRun(this.#kernel, this.id))) as RunState<Output>;
  }

  /** The state once the run has ended, or needs a person and can do nothing more without one. */
  wait(options: WaitOptions = {}): Promise<RunState<Output>> {
    return waitForRest(this.#kernel, this.id, options) as Promise<RunState<Output>>;
  }

  /** Waits for the end, however long people take. Gives the output, or throws what the run failed with. */
  async result(options: { signal?: AbortSignal } = {}): Promise<Output> {
    return outputOf({ runId: this.id, ...(await waitForResult(this.#kernel, this.id, options.signal)) }) as Output;
  }

  events(options: EventOptions = {}): AsyncGenerator<RunEvent> {
    return readEvents(this.#kernel, this.id, options);
  }

  /** What the run's models say, as they say it. */
  async *tokens(options: TokenOptions = {}): AsyncGenerator<TokenPart> {
    await findRun(this.#kernel, this.id);
    yield* (await import("./tokens.ts")).readTokens(this.#kernel, this.id, options);
  }

  /** Answers one of `requests`. Only the first answer counts; a later one gets `already_decided`. */
  async resume(requestId: string, value: unknown, { actor }: { actor?: string } = {}): Promise<void> {
    const { rootId } = await answer(this.#kernel, this.id, { requestId, value, actor });
    this.#kernel.include(rootId);
  }

  /** Says what became of a write in doubt. */
  async resolve(requestId: string, value: Resolution, { actor }: { actor?: string } = {}): Promise<void> {
    const { rootId } = await answer(this.#kernel, this.id, { requestId, value, actor, isResolution: true });
    this.#kernel.include(rootId);
  }

  /** The signal is kept until the run waits for it. With a `key`, sending it again does nothing. */
  signal(name: string, value?: unknown, { key }: { key?: string } = {}): Promise<{ duplicate: boolean }> {
    return signal(this.#kernel, this.id, { name, value, key });
  }

  /** Resolves once the cancel is stored. The run and its children then wind down, and `finally` blocks run. */
  cancel(options: { reason?: string; actor?: string } = {}): Promise<void> {
    return cancel(this.#kernel, this.id, options);
  }

  /** Ends the run where it stands, with none of its code run and any write in doubt left so. */
  abandon({ reason }: { reason?: string } = {}): Promise<void> {
    return abandon(this.#kernel, this.id, reason);
  }

  /** Asks a flow to pause before its next step. */
  stop(): Promise<void> {
    return stop(this.#kernel, this.id);
  }

  /** What `continue` would do with the same options. It dispatches nothing and stores nothing. */
  async preview(options: PreviewOptions = {}): Promise<Preview> {
    return previewRun(this.#kernel, await findRun(this.#kernel, this.id), options);
  }

  /** Carries on a blocked or interrupted run, with an edited definition if one is given. */
  continue(options: ContinueOptions = {}): Promise<void> {
    return continueRun(this.#kernel, this.id, options);
  }

  /** A new run that shares this one's log up to a point. Each write that it would repeat must be acknowledged. */
  async fork(options: ForkOptions = {}): Promise<ForkResult> {
    const { forkRun } = await import("./fork.ts");
    const fork = await forkRun(this.#kernel, await findRun(this.#kernel, this.id), options);
    if (fork.runId && options.definition) this.#kernel.load(options.definition);
    if (fork.runId) this.#kernel.include(fork.runId);
    return fork;
  }
}
