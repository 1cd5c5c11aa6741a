const RFC_3339 = /^(\d{4}-\d\d-\d\d)[Tt ](\d\d:\d\d:\d\d)(?:\.(\d+))?([Zz]|[+-]\d\d:\d\d)$/;
const NANOS_PER_SECOND = 1_000_000_000n;

/** RFC 3339 in UTC. The fraction drops trailing zeros, and vanishes when it is zero. */
export function formatTime(ms: number): string {
  return new Date(ms).toISOString().replace(/\.?0*Z$/, "Z");
}

/** Drops whatever is finer than a millisecond. */
export function timeToMs(text: string): number {
  return Date.parse(text);
}

/** Nanoseconds since 1970, or undefined if the text is not an RFC 3339 time. */
export function timeToNanos(text: string): bigint | undefined {
  const [, day, clock, fraction = "", zone] = RFC_3339.exec(text) ?? [];
  const ms = Date.parse(`${day}T${clock}${zone?.toUpperCase()}`);
  // Date.parse rolls 30 February and 24:00 over instead of refusing them.
  if (Number.isNaN(ms) || new Date(`${day}T${clock}Z`).getUTCDate() !== Number(day?.slice(-2))) return undefined;
  return BigInt(ms) * 1_000_000n + BigInt(fraction.slice(0, 9).padEnd(9, "0"));
}

/** The difference is taken in whole nanoseconds and only then made a float. */
export function secondsBetween(from: string, to: string): number {
  const nanos = (timeToNanos(to) ?? 0n) - (timeToNanos(from) ?? 0n);
  return Number(nanos / NANOS_PER_SECOND) + Number(nanos % NANOS_PER_SECOND) / 1e9;
}
