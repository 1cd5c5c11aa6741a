import { describeError, isKeelsonError, KeelsonError } from "../../log/errors.ts";

type Fault = [code: string, what: string, hint: string];

const UNAVAILABLE: Fault = [
  "store_unavailable",
  "is not available",
  "Check that the server is up and that the URL is right. Everything that was committed is safe.",
];

const NO_LOGIN: Fault = [
  "store_denied",
  "refused the login",
  "Check the user and password in the URL, and pg_hba.conf.",
];

/** By SQLSTATE, or by its first two characters. */
const FAULTS: Record<string, Fault> = {
  "08": UNAVAILABLE,
  "25006": ["store_readonly", "cannot be written", "Connect to the primary, not to a replica."],
  "25P03": UNAVAILABLE,
  "28": NO_LOGIN,
  "3D000": ["store_unreachable", "cannot be opened", "Create the database first. Keelson creates only its schemas."],
  "40": UNAVAILABLE,
  "42501": ["store_denied", "refused access", "Grant this role the privilege, or run `keelson migrate` as the owner."],
  "53": UNAVAILABLE,
  "53100": ["store_full", "is on a full disk", "Free some space and resume. Everything that was committed is safe."],
  "55P03": UNAVAILABLE,
  "57": UNAVAILABLE,
  "58": ["store_io", "could not be read or written", "Check the server's disk and its log."],
  XX001: ["store_corrupt", "is damaged", "Restore it from a backup."],
  XX002: ["store_corrupt", "has a damaged index", "Run REINDEX on the schema, or restore it from a backup."],
};
const UNEXPECTED: Fault = ["store_failed", "refused a statement", "The server's log has the statement."];

/** Only an answer from the server has one. */
function sqlState(error: unknown): string | undefined {
  const { severity, code } = error as { severity?: string; code?: string };
  return severity === undefined ? undefined : code;
}

/** For errors from the driver, where anything that is not the server's answer is a fault of the connection. */
export function explain(error: unknown, label: string): KeelsonError {
  if (isKeelsonError(error)) return error;
  const state = sqlState(error);
  // A name with several addresses fails once for each.
  const cause = describeError(error instanceof AggregateError ? error.errors[0] : error);
  // The driver itself gives up when the server asks for a password and there is none.
  const ofDriver = cause.includes("SASL:") ? NO_LOGIN : UNAVAILABLE;
  const [code, what, hint] = state ? (FAULTS[state] ?? FAULTS[state.slice(0, 2)] ?? UNEXPECTED) : ofDriver;
  return new KeelsonError(code, { message: `The store ${label} ${what} (${cause}).`, hint, details: { state } });
}

/** Another transaction came first: it inserted the same key, or won a deadlock. This one stored nothing. */
export function lostRace(error: unknown): boolean {
  return isKeelsonError(error) && ["23505", "40001", "40P01"].includes(String(error.details?.state));
}
