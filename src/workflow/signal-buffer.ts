import type { Json } from "../log/json/value.ts";

type Taker = (value: Json) => void;

/** Pairs the signals of each name with the waits for them, both in order, whichever comes first. */
export class SignalBuffer {
  private lines: Map<string, { values: Json[]; takers: Set<Taker> }> | undefined;

  receive(name: string, value: Json): void {
    const { values, takers } = this.line(name);
    const [taker] = takers;
    if (taker === undefined) values.push(value);
    else if (takers.delete(taker)) taker(value);
  }

  /** Returns a function that gives up the place in line. */
  take(name: string, taker: Taker): () => void {
    const { values, takers } = this.line(name);
    if (values.length > 0) taker(values.shift() as Json);
    else takers.add(taker);
    return () => takers.delete(taker);
  }

  private line(name: string): { values: Json[]; takers: Set<Taker> } {
    this.lines ??= new Map();
    const line = this.lines.get(name) ?? { values: [], takers: new Set() };
    this.lines.set(name, line);
    return line;
  }
}
