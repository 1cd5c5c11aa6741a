import { createHash } from "node:crypto";
import type { LanguageModelV4CallOptions, LanguageModelV4Message } from "@ai-sdk/provider";
import { canonicalJson } from "../log/json/canonical.ts";
import type { Json, JsonObject } from "../log/json/value.ts";
import { asJson } from "./conversation.ts";

/** Everything in a request but its messages. */
export type RequestHead = Omit<LanguageModelV4CallOptions, "prompt" | "abortSignal" | "headers"> & { model: string };

interface Digest {
  hash: string;
  bytes: number;
}

/** A request with the hash and size of its head and of each prefix of its messages. */
export interface DigestedRequest {
  readonly hash: string;
  readonly head: RequestHead;
  readonly messages: readonly LanguageModelV4Message[];
  readonly headDigest: Digest;
  readonly prefixes: readonly Digest[];
}

const LARGE_RESULT_CHARACTERS = 256 * 1024;
// Providers add instructions of their own to a request that offers tools.
const TOOL_PREAMBLE_TOKENS = 600;

/**
 * The model requests of one run. Each mostly repeats the one before it, so this hashes, records and sizes only what is
 * new. Messages and heads must not be changed once they have been seen.
 */
export class Requests {
  readonly #digests = new WeakMap<object, Digest>();
  readonly #prefixes = new WeakMap<object, Digest & { after: string }>();
  /** By the hash of a head or of a prefix: the position of a recorded request that holds it. */
  readonly #recorded = new Map<string, number>();
  /** By the hash of a whole request: the input tokens that the provider counted. */
  readonly #counted = new Map<string, number>();

  digest(head: RequestHead, messages: readonly LanguageModelV4Message[]): DigestedRequest {
    let last: Digest = { hash: "", bytes: 0 };
    const prefixes = messages.map((message) => {
      last = this.#extend(last, message);
      return last;
    });
    const headDigest = this.#digestOf(head);
    return { hash: `sha256:${sha256(headDigest.hash + last.hash)}`, head, messages, headDigest, prefixes };
  }

  /** The fields that record a prompt: what is new in it, and where the rest is. */
  body(request: DigestedRequest, settings: object): { request_body: Json; request_base?: Json } {
    const kept = request.prefixes.findLastIndex(({ hash }) => this.#recorded.has(hash)) + 1;
    const messagesAt = this.#recorded.get(request.prefixes[kept - 1]?.hash ?? "");
    const settingsAt = this.#recorded.get(request.headDigest.hash);
    const base: JsonObject = {
      ...(settingsAt !== undefined && { settings: settingsAt }),
      ...(messagesAt !== undefined && { messages: messagesAt, keep: kept }),
    };
    const messages = request.messages.slice(kept).map(withoutLargeResults);
    return {
      request_body: asJson({ ...(settingsAt === undefined && { ...request.head, ...settings }), messages }),
      ...(Object.keys(base).length > 0 && { request_base: base }),
    };
  }

  noteRecorded({ headDigest, prefixes }: DigestedRequest, seq: number): void {
    if (!this.#recorded.has(headDigest.hash)) this.#recorded.set(headDigest.hash, seq);
    for (const { hash } of prefixes.toReversed()) {
      if (this.#recorded.has(hash)) break;
      this.#recorded.set(hash, seq);
    }
  }

  noteCounted({ headDigest, prefixes }: DigestedRequest, inputTokens: number): void {
    this.#counted.set(headDigest.hash + prefixes.at(-1)?.hash, inputTokens);
  }

  /** No tokenizer makes more than a token of a byte; what an earlier request held has been counted already. */
  inputCeiling({ head, headDigest, prefixes }: DigestedRequest): number {
    const bytes = prefixes.at(-1)?.bytes ?? 0;
    const known = prefixes.findLast(({ hash }) => this.#counted.has(headDigest.hash + hash));
    if (known === undefined) return headDigest.bytes + bytes + (head.tools?.length ? TOOL_PREAMBLE_TOKENS : 0);
    return (this.#counted.get(headDigest.hash + known.hash) ?? 0) + bytes - known.bytes;
  }

  #extend(before: Digest, message: LanguageModelV4Message): Digest {
    let prefix = this.#prefixes.get(message);
    if (prefix?.after !== before.hash) {
      const { hash, bytes } = this.#digestOf(message);
      prefix = { after: before.hash, hash: sha256(before.hash + hash), bytes: before.bytes + bytes };
      this.#prefixes.set(message, prefix);
    }
    return prefix;
  }

  #digestOf(value: object): Digest {
    let digest = this.#digests.get(value);
    if (digest === undefined) {
      const text = canonicalJson(asJson(value));
      digest = { hash: sha256(text), bytes: Buffer.byteLength(text) };
      this.#digests.set(value, digest);
    }
    return digest;
  }
}

function sha256(text: string): string {
  return createHash("sha256").update(text).digest("hex");
}

/** The log holds a tool's result already, so a large one is named by its hash rather than stored twice. */
function withoutLargeResults(message: LanguageModelV4Message): object {
  if (message.role !== "tool") return message;
  const content = message.content.map((part) => {
    const text = part.type === "tool-result" ? JSON.stringify(part.output) : "";
    return text.length > LARGE_RESULT_CHARACTERS ? { ...part, output: { type: "elided", sha256: sha256(text) } } : part;
  });
  return { ...message, content };
}
