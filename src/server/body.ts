import { describeError, KeelsonError } from "../log/errors.ts";
import { parseExact } from "../log/json/exact.ts";
import { findRounded } from "../log/json/rounded.ts";
import { toWire } from "../log/value-codec.ts";
import { badRequest } from "./errors.ts";

/** The JSON of a request. No body counts as `{}`. */
export async function readBody(request: Request, maxBytes: number): Promise<unknown> {
  const bytes = await readBytes(request, maxBytes);
  if (bytes.length === 0) return {};
  // A form on another site cannot send this type.
  if (!/^application\/json\s*(;|$)/i.test(request.headers.get("content-type") ?? "")) {
    throw new KeelsonError("unsupported_media_type", {
      message: "The body is not marked as JSON.",
      hint: "Send the header Content-Type: application/json. With curl, use --json in place of -d.",
    });
  }
  const { body, rounded } = parse(bytes);
  if (rounded === undefined) return body;
  throw badRequest(
    `The body holds the number ${rounded.slice(0, 60)}, which JavaScript would round.`,
    "Put it in double quotes, so that it arrives as text.",
  );
}

async function readBytes(request: Request, maxBytes: number): Promise<Buffer> {
  if (Number(request.headers.get("content-length")) > maxBytes) throw tooLarge(maxBytes);
  const chunks: Uint8Array[] = [];
  let length = 0;
  try {
    // A cancel would close the connection before the refusal is sent.
    for await (const chunk of request.body?.values({ preventCancel: true }) ?? []) {
      length += chunk.length;
      if (length > maxBytes) break;
      chunks.push(chunk);
    }
  } catch {
    throw badRequest(
      "The body broke off, or something read it first.",
      "Send it again, and let no middleware read it.",
    );
  }
  if (length > maxBytes) throw tooLarge(maxBytes);
  return Buffer.concat(chunks);
}

/** The exact reading also refuses a key that is given twice, and a number that would become Infinity. */
function parse(bytes: Buffer): { body: unknown; rounded: string | undefined } {
  try {
    const text = new TextDecoder("utf-8", { fatal: true }).decode(bytes);
    const body = JSON.parse(text);
    // The codec's limit on nesting also protects whatever walks the body before it is stored.
    toWire(body);
    return { body, rounded: findRounded(parseExact(text)) };
  } catch (error) {
    throw badRequest(`The body cannot be read as JSON: ${describeError(error)}`, "Send one JSON object, in UTF-8.");
  }
}

function tooLarge(maxBytes: number): KeelsonError {
  return new KeelsonError("body_too_large", {
    message: `The body is larger than ${maxBytes} bytes.`,
    hint: "Send less, or raise the limit with `maxBodyBytes` or --max-body.",
  });
}
