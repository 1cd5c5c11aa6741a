import { KeelsonError } from "../log/errors.ts";
import { setOwn } from "../log/json/object.ts";
import type { Json, JsonObject } from "../log/json/value.ts";

/** Finds a secret's present value. */
export type SecretSource = (name: string) => string | undefined | Promise<string | undefined>;

export const environmentSecrets: SecretSource = (name) => process.env[`KEELSON_SECRET_${name}`];

/** A shorter value is too likely to turn up by chance in the data of a run that never saw it. */
const SHARED_FROM_LENGTH = 12;

/**
 * The secrets that one run has resolved, so that they can be kept out of whatever it stores. A tool may keep a client
 * from one run to the next, so they are also noted in `shared`, the engine's own.
 */
export class Secrets {
  private readonly source: SecretSource;
  private readonly shared: Secrets | undefined;
  private readonly markers = new Map<string, string>();
  private pattern: RegExp | undefined;

  constructor(source: SecretSource, shared?: Secrets) {
    this.source = source;
    this.shared = shared;
  }

  forRun(): Secrets {
    return new Secrets(this.source, this);
  }

  async resolve(name: string): Promise<string> {
    const value = await this.source(name);
    if (!value) {
      throw new KeelsonError("missing_secret", {
        message: `The secret ${name} is not set.`,
        hint: `Set the environment variable KEELSON_SECRET_${name}, or give open() a secrets function.`,
      });
    }
    (value.length >= SHARED_FROM_LENGTH ? (this.shared ?? this) : this).note(name, value);
    return value;
  }

  redactText(text: string): string {
    return this.replace(text, (_form, marker) => marker);
  }

  redact(value: Json): Json {
    if (!(this.pattern || this.shared?.pattern) || value === null || typeof value === "boolean") return value;
    if (typeof value === "string") return this.redactText(value);
    if (typeof value === "number") return this.markers.get(`${value}`) ?? this.shared?.markers.get(`${value}`) ?? value;
    if (Array.isArray(value)) return value.map((item) => this.redact(item));
    if (value.$keelson === "bytes" && typeof value.base64 === "string") {
      // Bytes keep their length, so that they stay what they were.
      const bytes = this.replace(atob(value.base64), (form) => "*".repeat(form.length));
      return { ...value, base64: btoa(bytes) };
    }
    const copy: JsonObject = {};
    for (const [key, item] of Object.entries(value)) setOwn(copy, this.redactText(key), this.redact(item));
    return copy;
  }

  private note(name: string, value: string): void {
    if (this.markers.has(value)) return;
    for (const form of writtenForms(value)) this.markers.set(form, `[secret ${name}]`);
    const longestFirst = [...this.markers.keys()].sort((a, b) => b.length - a.length);
    this.pattern = new RegExp(longestFirst.map((form) => form.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("|"), "g");
  }

  private replace(given: string, by: (form: string, marker: string) => string): string {
    const text = this.shared?.replace(given, by) ?? given;
    return this.pattern ? text.replace(this.pattern, (form) => by(form, String(this.markers.get(form)))) : text;
  }
}

/** The forms in which a value comes back in error messages, URLs, JSON, headers and bytes. */
function writtenForms(value: string): string[] {
  const bytes = Buffer.from(value);
  // Inside longer base64 text a value can start at three offsets; only its middle is the same whatever surrounds it.
  const embedded = [0, 1, 2]
    .map((skip) => bytes.subarray(skip, bytes.length - ((bytes.length - skip) % 3)).toString("base64"))
    .filter((form) => form.length >= 8);
  const markup = value.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
  const quoted = ["&quot;", "&#34;"].flatMap((quote) =>
    ["'", "&#39;", "&#x27;"].map((apostrophe) => markup.replaceAll('"', quote).replaceAll("'", apostrophe)),
  );
  return [
    value,
    markup,
    ...quoted,
    encodeURI(value.toWellFormed()),
    new URL(`http://host/?${value}`).href.slice("http://host/?".length),
    JSON.stringify(value).slice(1, -1),
    encodeURIComponent(value.toWellFormed()),
    new URLSearchParams({ v: value }).toString().slice(2),
    bytes.toString("latin1"),
    bytes.toString("base64"),
    ...embedded,
  ].filter(Boolean);
}
