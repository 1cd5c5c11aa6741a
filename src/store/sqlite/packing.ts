import { deflateRawSync, inflateRawSync } from "node:zlib";
import { KeelsonError } from "../../log/errors.ts";
import type { StoredEntry } from "../rows.ts";

// How entries lie in rows. Part of the store's format: every form below must stay readable.

/** Neighbouring entries of one run, with their hashes in hex. A row with no hash is a piece of the row after it. */
export interface PackedRow {
  /** The position after the last of them. */
  until: number;
  hashes: string;
  texts: string | Uint8Array;
}

const DEFLATE_FROM = 1024;
/** A row that does not fit leaves the rest of its page empty, so none is larger, unless it is larger than a page. */
const ROW_SIZE = 1024;
const PAGE_SIZE = 4096;
const HASH_DIGITS = 64;
// JSON text never holds a raw control character.
const [AGENT, FLOW, SEPARATOR] = ["\u0004", "\u0005", "\u0006"];
const AGENT_OPENING =
  /^\{"run_id":"([^"]*)","seq":(0|[1-9]\d*),"schema_version":1,"recorded_at":"([^"]*"),"event":\{"kind":"([^"]*"),"payload":/;
const FLOW_OPENING = /^\{"runId":"([^"]*)","seq":([1-9]\d*),"atMs":/;

/** Turns the entries of one run into few short rows, and gives them back. */
export class Packing {
  private readonly runId: string;

  constructor(runId: string) {
    this.runId = runId;
  }

  /** Short entries share a row, since a row costs more than its bytes. A long one is alone, and deflated. */
  pack(entries: StoredEntry[], from: number): PackedRow[] {
    const rows: PackedRow[] = [];
    let open: (PackedRow & { texts: string }) | undefined;
    for (let at = 0; at < entries.length; at++) {
      const { text: whole, hash } = entries[at] as StoredEntry;
      const position = from + at;
      const text = this.shorten(whole, position);
      const isLong = text.length >= DEFLATE_FROM;
      if (isLong || text.includes(SEPARATOR)) {
        open = undefined;
        const pieces = isLong ? cut(deflateRawSync(text, { level: 1 })) : [text];
        for (const texts of pieces)
          rows.push({ until: position + 1, hashes: texts === pieces.at(-1) ? hash : "", texts });
      } else if (open && open.texts.length + text.length < ROW_SIZE) {
        open.until++;
        open.hashes += hash;
        open.texts += SEPARATOR + text;
      } else {
        open = { until: position + 1, hashes: hash, texts: text };
        rows.push(open);
      }
    }
    return rows;
  }

  /** Leaves out the entries before `from`. */
  unpack(rows: PackedRow[], from: number): StoredEntry[] {
    const pieces: Uint8Array[] = [];
    return rows.flatMap((row) => {
      const { hashes, texts } = row;
      if (typeof texts === "string") return this.unpackRow(row, from);
      pieces.push(texts);
      return hashes === "" ? [] : this.unpackRow({ ...row, texts: Buffer.concat(pieces.splice(0)) }, from);
    });
  }

  private unpackRow({ until, hashes, texts }: PackedRow, from: number): StoredEntry[] {
    const count = Math.ceil(hashes.length / HASH_DIGITS);
    const first = until - count;
    const joined = typeof texts === "string" ? texts : this.inflate(texts, first);
    const entries = (count > 1 ? joined.split(SEPARATOR) : [joined]).map((short, at) => ({
      text: this.lengthen(short, first + at),
      hash: hashes.slice(at * HASH_DIGITS, (at + 1) * HASH_DIGITS),
    }));
    return from > first ? entries.slice(from - first) : entries;
  }

  /** An envelope begins with what its row already says and with fixed words, so a mark stands for those. */
  private shorten(text: string, position: number): string {
    const isAgent = text[5] === "_";
    const found = (isAgent ? AGENT_OPENING : FLOW_OPENING).exec(text);
    if (found?.[1] !== this.runId || Number(found[2]) !== (isAgent ? position : position + 1)) return text;
    return (isAgent ? AGENT + found[3] + found[4] : FLOW) + text.slice(found[0].length);
  }

  private lengthen(short: string, position: number): string {
    if (short[0] === FLOW) return `{"runId":"${this.runId}","seq":${position + 1},"atMs":${short.slice(1)}`;
    if (short[0] !== AGENT) return short;
    // The time and the kind each kept their closing quote.
    const kindAt = short.indexOf('"') + 1;
    const payloadAt = short.indexOf('"', kindAt) + 1;
    const opening = `{"run_id":"${this.runId}","seq":${position},"schema_version":1,"recorded_at":"${short.slice(1, kindAt)}`;
    return `${opening},"event":{"kind":"${short.slice(kindAt, payloadAt)},"payload":${short.slice(payloadAt)}`;
  }

  private inflate(bytes: Uint8Array, position: number): string {
    try {
      return inflateRawSync(bytes).toString();
    } catch {
      throw new KeelsonError("store_corrupt", {
        message: `The log of run ${JSON.stringify(this.runId)} is damaged at position ${position}.`,
        hint: "Restore the store from a backup.",
      });
    }
  }
}

function cut(bytes: Uint8Array): Uint8Array[] {
  const count = bytes.length > PAGE_SIZE ? 1 : Math.ceil(bytes.length / ROW_SIZE);
  const size = Math.ceil(bytes.length / count);
  return Array.from({ length: count }, (_, at) => bytes.subarray(at * size, (at + 1) * size));
}
