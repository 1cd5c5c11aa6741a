import type { Provider } from "../../flow/provider.ts";
import { describeError, KeelsonError } from "../../log/errors.ts";
import type { Json, JsonObject } from "../../log/json/value.ts";
import type { ActionCall } from "../define/definition.ts";
import { provider } from "../define/provider.ts";
import { allowedUrl, parseHosts } from "../hosts.ts";
import { parseJson } from "../parse-json.ts";
import { NUMBER, object, SCALAR_MAP, type Scalar, STRING } from "../schemas.ts";
import { checkSettings } from "../settings.ts";
import { exchange, type Incoming, type Outgoing } from "./exchange.ts";

export interface HttpSettings {
  /** "api.example.com", "127.0.0.1:8080", "*.example.com" or "*". Default: none. */
  allowHosts?: readonly string[];
  /** Dotted paths into JSON responses whose values are never stored. `*` stands for any key or index. */
  redactBodyPaths?: readonly string[];
}

type RequestArgs = {
  method: string;
  url: string;
  headers?: Record<string, Scalar>;
  query?: Record<string, Scalar>;
  body?: { json?: Json; text?: string; form?: Record<string, Scalar> };
  timeoutMs?: number;
  idempotencyKey?: string;
};

const READ_METHODS = ["GET", "HEAD", "OPTIONS"];
const CREDENTIAL_HEADERS = ["authorization", "proxy-authorization", "cookie", "set-cookie"];
const INLINE_BYTES = 256 * 1024;
const REDACTED = "[REDACTED]";

const INPUT = object(
  { method: { enum: [...READ_METHODS, "PUT", "DELETE", "POST", "PATCH"] }, url: STRING },
  {
    headers: SCALAR_MAP,
    query: SCALAR_MAP,
    body: { ...object({}, { json: {}, text: STRING, form: SCALAR_MAP }), minProperties: 1, maxProperties: 1 },
    timeoutMs: { type: "integer", minimum: 1 },
    idempotencyKey: { type: "string", minLength: 1 },
  },
);
const OUTPUT = object(
  {
    status: NUMBER,
    statusText: STRING,
    headers: { type: "object" },
    timing: object({ startedAtMs: NUMBER, totalMs: NUMBER }),
    redirects: { type: "array", items: object({ status: NUMBER, url: STRING }) },
  },
  { body: {}, bodyEvidenceSha256: STRING },
);

/**
 * The `http` provider, with the action `http.request`. Any response is a success; judge it with `expect`.
 *
 * @example
 * http({ allowHosts: ["api.example.com"], redactBodyPaths: ["access_token"] });
 */
export function http(settings: HttpSettings = {}): Provider {
  checkSettings({ http: settings });
  const { allowHosts = [], redactBodyPaths = [] } = settings;
  const rules = parseHosts(allowHosts);
  return provider({
    name: "http",
    actions: {
      "http.request": {
        inputSchema: INPUT,
        outputSchema: OUTPUT,
        mutates: ({ method }: RequestArgs) => !READ_METHODS.includes(method),
        timeoutMs: ({ timeoutMs }: RequestArgs) => timeoutMs,
        async prepare(args: RequestArgs, call) {
          const request = await toOutgoing(args, allowedUrl(args.url, rules), call);
          return async () => {
            const startedAtMs = Date.now();
            const incoming = await exchange(request, rules, call.signal);
            const timing = { startedAtMs, totalMs: Date.now() - startedAtMs };
            return { ...describeHead(incoming), ...describeBody(incoming, redactBodyPaths, call), timing };
          };
        },
      },
    },
  });
}

async function toOutgoing(args: RequestArgs, url: URL, call: ActionCall): Promise<Outgoing> {
  for (const [name, value] of asText(args.query)) url.searchParams.append(name, value);
  const [body, contentType] = encodeBody(args.body);
  const key = args.idempotencyKey ?? (call.effect === "mutating" ? call.idempotencyKey : undefined);
  const headers: Record<string, string> = {
    "user-agent": "keelson",
    ...(contentType && { "content-type": contentType }),
    ...(key && { "idempotency-key": key }),
    ...Object.fromEntries(asText(args.headers).map(([name, value]) => [name.toLowerCase(), value])),
  };
  const { validateHeaderName, validateHeaderValue } = await import("node:http");
  try {
    for (const [name, value] of Object.entries(headers)) {
      validateHeaderName(name);
      validateHeaderValue(name, value);
    }
  } catch (error) {
    throw new KeelsonError("bind_arguments_invalid", { message: `A header cannot be sent: ${describeError(error)}.` });
  }
  return { method: args.method, url, headers, body };
}

function asText(fields: Record<string, Scalar> = {}): [string, string][] {
  return Object.entries(fields).map(([name, value]) => [name, String(value)]);
}

function encodeBody({ json, text, form }: RequestArgs["body"] = {}): [body?: string, contentType?: string] {
  if (json !== undefined) return [JSON.stringify(json), "application/json"];
  if (form !== undefined) return [String(new URLSearchParams(asText(form))), "application/x-www-form-urlencoded"];
  return text === undefined ? [] : [text, "text/plain; charset=utf-8"];
}

function describeHead({ response, redirects }: Incoming): JsonObject {
  const headers = Object.entries(response.headers).map(([name, value]) => [
    name,
    CREDENTIAL_HEADERS.includes(name) ? REDACTED : String(value),
  ]);
  return {
    status: response.statusCode ?? 0,
    statusText: response.statusMessage ?? "",
    headers: Object.fromEntries(headers),
    redirects,
  };
}

/** JSON is parsed and text stays text. Anything else, and anything large, becomes evidence. */
function describeBody({ response, body }: Incoming, redactPaths: readonly string[], call: ActionCall): JsonObject {
  if (body.length === 0) return {};
  const mediaType = response.headers["content-type"] ?? "text/plain";
  const asEvidence = (content: string | Buffer): JsonObject => ({
    bodyEvidenceSha256: call.attach(content, call.redact(mediaType)).sha256 ?? "",
  });
  const text = new TextDecoder().decode(body);
  // With paths to hide, a wrong content type must not let their values through.
  const json = /json/i.test(mediaType) || redactPaths.length > 0 ? parseJson(text) : undefined;
  if (json !== undefined) {
    const hidden = redactPaths.reduce((value, path) => hide(value, path.split(".")), json);
    return body.length <= INLINE_BYTES ? { body: hidden } : asEvidence(JSON.stringify(call.redact(hidden)));
  }
  return body.length <= INLINE_BYTES && /^text\/|json|xml|urlencoded/i.test(mediaType)
    ? { body: text }
    : asEvidence(body);
}

function hide(value: Json, [step, ...rest]: string[]): Json {
  if (step === undefined) return REDACTED;
  if (typeof value !== "object" || value === null) return value;
  const visit = (member: Json, key: string | number): Json =>
    step === "*" || step === String(key) ? hide(member, rest) : member;
  if (Array.isArray(value)) return value.map(visit);
  return Object.fromEntries(Object.entries(value).map(([key, member]) => [key, visit(member, key)]));
}
