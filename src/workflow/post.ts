import type { Mail } from "../kernel/mail.ts";

type Addressed = Extract<Mail, { type: "answer" | "deadline" | "child" }>;

/** Brings an answer or a child's result to whoever expects it, whichever of the two comes first. */
export class PostRoom {
  private readonly expected = new Map<string, (mail: Addressed) => void>();
  private readonly unclaimed = new Map<string, Addressed>();

  /** `address` is a request's id or a child's. Returns a function that withdraws the interest. */
  expect(address: string, receive: (mail: Addressed) => void): () => void {
    const mail = this.unclaimed.get(address);
    this.unclaimed.delete(address);
    if (mail) receive(mail);
    else this.expected.set(address, receive);
    return () => this.expected.delete(address);
  }

  route(mail: Addressed): void {
    const address = mail.type === "child" ? mail.childId : mail.request;
    const receive = this.expected.get(address);
    this.expected.delete(address);
    if (receive) receive(mail);
    else this.unclaimed.set(address, mail);
  }

  /** Mail for something that has closed. */
  takeUnclaimed(): Mail[] {
    const mail = [...this.unclaimed.values()];
    this.unclaimed.clear();
    return mail;
  }
}
