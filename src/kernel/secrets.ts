import { KeelsonError } from "../log/errors.ts";
import { setOwn } from "../log/json/object.ts";
import type { Json, JsonObject } from "../log/json/value.ts";

/** Finds a secret's present value. */
export type SecretSource = (name: string) => string | undefined | Promise<string | undefined>;

export const environmentSecrets: SecretSource = (name) => process.env[`KEELSON_SECRET_${name}`];

/** The secrets that one run has resolved, so that they can be kept out of whatever it stores. */
export class Secrets {
  private readonly source: SecretSource;
  private readonly markers = new Map<string, string>();
  private pattern: RegExp | undefined;

  constructor(source: SecretSource) {
    this.source = source;
  }

  async resolve(name: string): Promise<string> {
    const value = await this.source(name);
    if (!value) {
      throw new KeelsonError("missing_secret", {
        message: `The secret ${name} is not set.`,
        hint: `Set the environment variable KEELSON_SECRET_${name}, or give open() a secrets function.`,
      });
    }
    for (const form of writtenForms(value)) this.markers.set(form, `[secret ${name}]`);
    const longestFirst = [...this.markers.keys()].sort((a, b) => b.length - a.length);
    this.pattern = new RegExp(longestFirst.map((form) => form.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("|"), "g");
    return value;
  }

  redactText(text: string): string {
    return this.pattern ? text.replace(this.pattern, (form) => String(this.markers.get(form))) : text;
  }

  redact(value: Json): Json {
    if (this.pattern === undefined || value === null || typeof value === "boolean") return value;
    if (typeof value === "string") return this.redactText(value);
    if (typeof value === "number") return this.markers.get(String(value)) ?? value;
    if (Array.isArray(value)) return value.map((item) => this.redact(item));
    const copy: JsonObject = {};
    for (const [key, item] of Object.entries(value)) setOwn(copy, this.redactText(key), this.redact(item));
    return copy;
  }
}

/** The forms in which a value comes back in error messages, URLs, JSON, headers and bytes. */
function writtenForms(value: string): string[] {
  const bytes = Buffer.from(value);
  // Inside longer base64 text a value can start at three offsets; only its middle is the same whatever surrounds it.
  const embedded = [0, 1, 2]
    .map((skip) => bytes.subarray(skip, bytes.length - ((bytes.length - skip) % 3)).toString("base64"))
    .filter((form) => form.length >= 8);
  return [
    value,
    JSON.stringify(value).slice(1, -1),
    encodeURIComponent(value.toWellFormed()),
    new URLSearchParams({ v: value }).toString().slice(2),
    bytes.toString("base64"),
    ...embedded,
  ];
}
