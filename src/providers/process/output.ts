import type { Readable } from "node:stream";

const TAIL_BYTES = 8 * 1024;
const EVIDENCE_BYTES = 16 * 1024 * 1024;
/** Kept beyond the limit and cut after redaction, so that a cut cannot leave half a secret. */
const MARGIN_BYTES = 64 * 1024;

export interface Captured {
  /** The last 16 MiB. */
  text: string;
  whole: boolean;
  tail: string;
  truncated: boolean;
}

/** Starts to keep the end of a stream. The function it returns gives what was kept, with secrets removed. */
export function capture(stream: Readable, redact: (text: string) => string): () => Captured {
  let chunks: Buffer[] = [];
  let held = 0;
  let total = 0;
  const kept = (): Buffer => Buffer.concat(chunks).subarray(-(EVIDENCE_BYTES + MARGIN_BYTES));
  stream.on("data", (chunk: Buffer) => {
    chunks.push(chunk);
    total += chunk.length;
    held += chunk.length;
    if (held < 2 * EVIDENCE_BYTES) return;
    chunks = [kept()];
    held = EVIDENCE_BYTES + MARGIN_BYTES;
  });
  return () => {
    const clean = Buffer.from(redact(kept().toString()));
    const bytes = clean.subarray(total > EVIDENCE_BYTES + MARGIN_BYTES ? MARGIN_BYTES : 0).subarray(-EVIDENCE_BYTES);
    return {
      text: bytes.toString(),
      whole: bytes.length === clean.length,
      tail: bytes.subarray(-TAIL_BYTES).toString(),
      truncated: bytes.length > TAIL_BYTES,
    };
  };
}
