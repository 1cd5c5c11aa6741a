import { createHmac, timingSafeEqual } from "node:crypto";
import type { Notice, Recipient } from "../engine/notices.ts";
import type { Clock } from "../kernel/clock.ts";
import { KeelsonError } from "../log/errors.ts";
import { stringifyExact } from "../log/json/write.ts";
import { refuseUnknownKeys } from "../log/settings.ts";
import { parseWebUrl } from "./access.ts";
import { invalidOption } from "./errors.ts";
import { runLink } from "./inspector.ts";
import type { WebhookEvent } from "./wire.ts";

// Signed as Standard Webhooks describes, so that its libraries can check the signature too.

export interface WebhookOptions {
  url: string;
  /** Any text, or `whsec_` and a key in base64. */
  secret: string;
  /** Where people reach the inspector, for the link in each event. */
  inspectorUrl?: string;
}

const TOLERANCE_MS = 5 * 60_000;

export function webhookRecipient(options: WebhookOptions, clock: Clock): Recipient {
  refuseUnknownKeys("invalid_option", "The webhook", options, ["url", "secret", "inspectorUrl"]);
  const url = parseWebUrl(options.url, "The address of the webhook");
  const key = keyOf(options.secret);
  const inspector = options.inspectorUrl && parseWebUrl(options.inspectorUrl, "The address of the inspector").href;
  const failed = (notice: Notice, why: string, cause?: unknown): KeelsonError =>
    new KeelsonError("webhook_failed", {
      message: `The webhook at ${url.origin} ${why} for run ${notice.run.id}`,
      hint: "It is tried again for as long as the run needs a person.",
      cause,
    });
  return {
    address: url.href,
    async deliver(notice, signal) {
      const body = stringifyExact(eventFor(notice, inspector));
      const timestamp = String(Math.floor(clock.now() / 1000));
      const headers = {
        "content-type": "application/json",
        "webhook-id": notice.id,
        "webhook-timestamp": timestamp,
        "webhook-signature": sign(key, notice.id, timestamp, body),
      };
      const response = await fetch(url, { method: "POST", headers, body, signal, redirect: "manual" }).catch(
        (error) => {
          throw failed(notice, "gave no answer", error);
        },
      );
      await response.body?.cancel();
      if (!response.ok) throw failed(notice, `answered HTTP ${response.status}`);
    },
  };
}

/**
 * Reads a webhook request, and throws `invalid_signature` unless it was signed with the secret within five minutes.
 *
 * @example
 * const { run, request, url } = await verifyWebhook(incoming, secret);
 */
export async function verifyWebhook(request: Request, secret: string, nowMs = Date.now()): Promise<WebhookEvent> {
  const header = (name: string): string => request.headers.get(`webhook-${name}`) ?? "";
  const body = await request.text();
  const wanted = Buffer.from(sign(keyOf(secret), header("id"), header("timestamp"), body));
  const given = Buffer.from(header("signature"));
  const isSigned = given.length === wanted.length && timingSafeEqual(given, wanted);
  if (isSigned && Math.abs(nowMs - Number(header("timestamp")) * 1000) <= TOLERANCE_MS) return JSON.parse(body);
  throw new KeelsonError("invalid_signature", {
    message: isSigned ? "The webhook was not signed within five minutes of now." : "The webhook's signature is wrong.",
    hint: isSigned ? "It is a replay, or a clock is wrong." : "Use the server's secret, and pass the body unchanged.",
  });
}

function eventFor({ run, request }: Notice, inspector: string | undefined): WebhookEvent {
  const { id, kind, name, labels, blocked } = run;
  return {
    type: request ? "run.request" : "run.blocked",
    run: { id, kind, name, labels, blocked },
    request,
    url: inspector ? runLink(inspector, id) : undefined,
  };
}

function keyOf(secret: string): Buffer {
  const text = typeof secret === "string" ? secret.trim() : "";
  const key = text.startsWith("whsec_") ? Buffer.from(text.slice("whsec_".length), "base64") : Buffer.from(text);
  if (key.length > 0) return key;
  throw invalidOption("The webhook has no secret to sign with.", "Make one with: openssl rand -hex 32");
}

function sign(key: Buffer, id: string, timestamp: string, body: string): string {
  return `v1,${createHmac("sha256", key).update(`${id}.${timestamp}.${body}`).digest("base64")}`;
}
