// PostgreSQL's text holds neither NUL nor half a surrogate pair, and one such string would fail a commit that many
// runs share. NUL is escaped in a way that keeps prefixes and byte order; a half pair becomes U+FFFD, as in any UTF-8.

const ESCAPE = "\u0002";
// biome-ignore lint/suspicious/noControlCharactersInRegex: these are the characters to escape
const RESERVED = /[\u0000-\u0002]/g;
const ESCAPED = new RegExp(`${ESCAPE}(.)`, "g");

export function toStored(text: string): string {
  return text.replace(RESERVED, escaped).toWellFormed();
}

function escaped(character: string): string {
  return ESCAPE + character.charCodeAt(0);
}

export function fromStored(stored: string): string {
  return stored.includes(ESCAPE) ? stored.replace(ESCAPED, (_, code) => String.fromCharCode(Number(code))) : stored;
}

/** JSON only carries values to a statement: what is stored is text. */
export function toStoredJson(values: object): string {
  const plain = JSON.stringify(values);
  if (!/\\u(000[0-2]|d[89a-f])/.test(plain)) return plain;
  return JSON.stringify(values, (_, value) => (typeof value === "string" ? toStored(value) : value));
}

/** One parameter for `string_to_array(…, chr(1))`. In an array, every quote would be escaped and then parsed back. */
export function toStoredList(texts: string[]): Buffer {
  return Buffer.from(texts.map(toStored).join("\u0001"));
}
