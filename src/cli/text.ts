/** Control characters, line separators and the marks that reverse the direction of text. */
const UNSAFE = /[\p{Cc}\u2028\u2029\u202a-\u202e\u2066-\u2069]/gu;

/** Text that cannot move the cursor, start a line or send a terminal a command. JSON stays JSON of the same value. */
export function harmless(text: string): string {
  return text.replace(UNSAFE, (char) => {
    return char === "\n" ? "\\n" : `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`;
  });
}

/** Text of several lines, each indented so that none can pass for one of our own. */
export function indented(text: string, indent = "  "): string[] {
  return text.split(/\r?\n/).map((line) => `${indent}${line.replaceAll("\t", "  ")}`.trimEnd());
}

export function shorten(text: string, length: number): string {
  return text.length <= length ? text : `${text.slice(0, length - 1).toWellFormed()}…`;
}

/** One word for a POSIX shell. */
export function shellWord(word: string): string {
  if (/^[\w@%+:,./-][\w@%+=:,./-]*$/.test(word)) return word;
  if (harmless(word) === word) return `'${word.replaceAll("'", "'\\''")}'`;
  // Only this form can spell a control character without printing it.
  const bytes = Array.from(Buffer.from(word), (byte) => `\\x${byte.toString(16).padStart(2, "0")}`);
  return `$'${bytes.join("")}'`;
}

/** Rows with their columns lined up. */
export function table(rows: string[][]): string[] {
  const cells = rows.map((row) => row.map(harmless));
  const widths: number[] = [];
  for (const row of cells) for (const [at, cell] of row.entries()) widths[at] = Math.max(widths[at] ?? 0, cell.length);
  return cells.map((row) =>
    row
      .map((cell, at) => cell.padEnd(widths[at] ?? 0))
      .join("  ")
      .trimEnd(),
  );
}

export function count(amount: number, noun: string): string {
  return `${amount} ${noun}${amount === 1 ? "" : "s"}`;
}

/** To four decimals, without the noise that sums of dollars gather. */
export function roundUp(amount: number): number {
  return Math.ceil(Number((amount * 1e4).toPrecision(12))) / 1e4;
}

/** UTC, to the second. */
export function showTime(atMs: number): string {
  return new Date(atMs).toISOString().replace(/\.\d+Z$/, "Z");
}
