/** `wake`: something becomes due. `deadline`: a call is in flight. `upkeep`: leases, scans and retries. */
export type TimerPurpose = "wake" | "deadline" | "upkeep";

export interface Clock {
  /** Milliseconds since 1970. */
  now(): number;
  /** Returns a function that cancels the timer. The purpose tells a test clock what it may skip to. */
  setTimer(delayMs: number, fire: () => void, purpose: TimerPurpose): () => void;
}

export const LONGEST_TIMEOUT_MS = 2 ** 31 - 1;

export const systemClock: Clock = {
  now: Date.now,
  setTimer(delayMs, fire) {
    const dueAtMs = Date.now() + delayMs;
    // Node's timers overflow after 24 days and can fire a millisecond early, so each firing checks the time.
    const check = (): void => {
      const leftMs = dueAtMs - Date.now();
      if (leftMs > 0) timer = setTimeout(check, Math.min(leftMs, LONGEST_TIMEOUT_MS));
      else fire();
    };
    let timer = setTimeout(check, Math.min(Math.max(delayMs, 0), LONGEST_TIMEOUT_MS));
    return () => clearTimeout(timer);
  },
};
