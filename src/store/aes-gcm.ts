import { createCipheriv, createDecipheriv, createHmac, hkdfSync, randomBytes } from "node:crypto";
import { KeelsonError } from "../log/errors.ts";
import type { Codec } from "./codec.ts";

const KEY_BYTES = 32;
// A stored value is: key id, salt, nonce, ciphertext, tag.
const [SALT_AT, NONCE_AT, BODY_AT, TAG_BYTES] = [4, 16, 28, 16];

/**
 * AES-256-GCM. The first key encrypts and every key decrypts, so to rotate, put a new key first.
 * A key is 32 bytes, or their base64: `openssl rand -base64 32`.
 *
 * @example
 * const engine = await open({ codec: aesGcm([newKey, oldKey]) });
 */
export function aesGcm(keys: readonly (string | Uint8Array)[]): Codec {
  const ring = (Array.isArray(keys) && keys.length > 0 ? keys : [""]).map(readKey);
  const [current] = ring as [Key];
  return {
    id: current.id.toString("hex"),
    encode(plain) {
      const head = Buffer.concat([current.id, randomBytes(BODY_AT - SALT_AT)]);
      const cipher = createCipheriv("aes-256-gcm", keyFor(current, head), head.subarray(NONCE_AT));
      return Buffer.concat([head, cipher.update(plain), cipher.final(), cipher.getAuthTag()]);
    },
    decode(stored) {
      const key = ring.find(({ id }) => id.equals(stored.subarray(0, SALT_AT)));
      if (key === undefined) {
        throw new KeelsonError("codec_key", {
          message: "The store holds data that none of the given keys encrypted.",
          hint: "List every key that has been used, newest first. Nothing was changed.",
        });
      }
      try {
        const options = { authTagLength: TAG_BYTES };
        const cipher = createDecipheriv(
          "aes-256-gcm",
          keyFor(key, stored),
          stored.subarray(NONCE_AT, BODY_AT),
          options,
        );
        cipher.setAuthTag(stored.subarray(-TAG_BYTES));
        return Buffer.concat([cipher.update(stored.subarray(BODY_AT, -TAG_BYTES)), cipher.final()]);
      } catch {
        throw new KeelsonError("store_corrupt", {
          message: "Encrypted data in the store was changed or damaged.",
          hint: "Restore the store from a backup.",
        });
      }
    },
  };
}

interface Key {
  id: Buffer;
  secret: Buffer;
}

function readKey(given: string | Uint8Array, index: number): Key {
  const bytes = typeof given === "string" ? Buffer.from(given, "base64") : given;
  if (bytes?.length !== KEY_BYTES) {
    throw new KeelsonError("invalid_key", {
      message: `Key ${index + 1} is not ${KEY_BYTES} bytes, or the base64 of that many.`,
      hint: "Give a list of keys. Make one with: openssl rand -base64 32",
    });
  }
  const derive = (use: string, length: number): Buffer => Buffer.from(hkdfSync("sha256", bytes, "", use, length));
  return { id: derive("keelson key id", SALT_AT), secret: derive("keelson data", KEY_BYTES) };
}

/** Each value has a key of its own, because one GCM key is safe for only 2^32 random nonces. */
function keyFor({ secret }: Key, head: Uint8Array): Buffer {
  return createHmac("sha256", secret).update(head.subarray(SALT_AT, NONCE_AT)).digest();
}
