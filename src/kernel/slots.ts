/** Bounds how many runs execute at once in one engine. */
export class Slots {
  private left: number;
  private readonly waiting: (() => void)[] = [];
  private readonly onFree: () => void;

  constructor(count: number, onFree: () => void) {
    this.left = count;
    this.onFree = onFree;
  }

  get free(): number {
    return this.left;
  }

  tryTake(): boolean {
    if (this.left <= 0) return false;
    this.left--;
    return true;
  }

  async take(): Promise<void> {
    if (!this.tryTake()) await new Promise<void>((resolve) => this.waiting.push(resolve));
  }

  /** Goes over the bound, for upkeep that executes nothing. */
  borrow(): void {
    this.left--;
  }

  give(): void {
    const next = this.left < 0 ? undefined : this.waiting.shift();
    if (next) next();
    else if (++this.left > 0) this.onFree();
  }
}
