import type { SessionRequest } from "../../flow/provider.ts";
import type { AssetRef } from "../../log/flow/events.ts";
import { sha256Hex } from "../../log/json/canonical.ts";

/** The runner fetches evidence as soon as it hears of it, so only the latest needs to be at hand. */
const KEPT_BYTES = 64 * 1024 * 1024;

/** The evidence of one session. */
export class Assets {
  readonly #redact: SessionRequest["redact"];
  readonly #bytes = new Map<string, Uint8Array>();
  #size = 0;

  constructor(redact: SessionRequest["redact"]) {
    this.#redact = redact;
  }

  add(content: string | Uint8Array, mediaType: string): AssetRef {
    const text = typeof content === "string" ? content : new TextDecoder().decode(content);
    const clean = this.#redact(text);
    return this.addClean(typeof content === "string" || clean !== text ? Buffer.from(clean) : content, mediaType);
  }

  /** For content that holds no secret, and that redacting as text could only damage. */
  addClean(bytes: Uint8Array, mediaType: string): AssetRef {
    const sha256 = sha256Hex(bytes);
    this.#forget(sha256);
    for (const oldest of this.#bytes.keys()) {
      if (this.#size <= KEPT_BYTES) break;
      this.#forget(oldest);
    }
    this.#bytes.set(sha256, bytes);
    this.#size += bytes.length;
    return { id: sha256.slice(0, 16), mediaType, uri: `sha256:${sha256}`, sha256 };
  }

  get({ id, sha256 = "" }: AssetRef): Uint8Array {
    const bytes = this.#bytes.get(sha256);
    if (!bytes) throw new Error(`This session does not hold the asset ${id}.`);
    return bytes;
  }

  #forget(sha256: string): void {
    this.#size -= this.#bytes.get(sha256)?.length ?? 0;
    this.#bytes.delete(sha256);
  }
}
