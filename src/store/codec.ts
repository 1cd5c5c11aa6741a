import { KeelsonError } from "../log/errors.ts";
import type { Change } from "./changes.ts";
import { rewriting } from "./rewriting.ts";
import type { Store } from "./store.ts";

/** Changes users' data on its way into a store and back. `decode` must read all that `encode` has ever written. */
export interface Codec {
  /** Names the key that `encode` uses, so that `open` can refuse a codec that lacks one the store has seen. */
  id?: string;
  encode(plain: Uint8Array): Uint8Array;
  decode(stored: Uint8Array): Uint8Array;
}

// What lacks these marks was stored before the codec was turned on, and is read as it is.
const TEXT_MARK = "\u0002";
const BLOB_MARK = Buffer.from("\0keelson codec\0");
/** An encoded record for each key, so that a missing codec or key is found when the store is opened. */
const PROBES = "codec/";

/** The same store, with logs, mail, summaries, results, records and blobs encoded. */
export async function withCodec(store: Store, codec: Codec | undefined): Promise<Store> {
  const probes = await store.records(PROBES);
  if (codec === undefined && probes.length === 0) return store;
  if (codec === undefined) {
    throw new KeelsonError("codec_required", {
      message: "This store was written with a codec, and none was given.",
      hint: "Pass the codec to open(). For the keelson command, set KEELSON_KEYS.",
    });
  }
  const write = (text: string): string => TEXT_MARK + Buffer.from(codec.encode(Buffer.from(text))).toString("base64");
  const read = (stored: string): string =>
    stored.startsWith(TEXT_MARK)
      ? Buffer.from(codec.decode(Buffer.from(stored.slice(1), "base64"))).toString()
      : stored;
  for (const { value } of probes) read(value);
  const encoded = rewriting(store, {
    write,
    read,
    rest: {
      writeRecord: write,
      readRecord: read,
      writeBlob: (bytes) => Buffer.concat([BLOB_MARK, codec.encode(bytes)]),
      readBlob: (stored) =>
        BLOB_MARK.equals(stored.subarray(0, BLOB_MARK.length))
          ? codec.decode(stored.subarray(BLOB_MARK.length))
          : stored,
    },
  });
  // The probe rides on the first commit, so that an engine that only reads leaves the store as it was.
  const probe: Change = { type: "write", records: [{ key: PROBES + (codec.id ?? ""), value: "true" }] };
  let hasProbed = false;
  return {
    ...encoded,
    async commit(changes) {
      const receipts = await encoded.commit(hasProbed ? changes : [...changes, probe]);
      hasProbed = true;
      return receipts.slice(0, changes.length);
    },
  };
}
