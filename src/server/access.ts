import { hash, timingSafeEqual } from "node:crypto";
import { BlockList, isIP } from "node:net";
import { KeelsonError } from "../log/errors.ts";
import { invalidOption } from "./errors.ts";

export interface AccessOptions {
  /** A bearer token, or one for each person by name. A name is recorded with that person's answers. */
  token?: string | Readonly<Record<string, string>>;
  /** Your own sign-in, tried when no token fits: gives the caller's name, or nothing to refuse. */
  authenticate?(request: Request): string | undefined | Promise<string | undefined>;
  /** Names that the server is reached by, besides `localhost` and IP addresses. */
  hosts?: readonly string[];
  /** Other sites whose pages may call the API, such as `https://app.example.com`. */
  origins?: readonly string[];
}

const LOOPBACK = new BlockList();
LOOPBACK.addSubnet("127.0.0.0", 8);
LOOPBACK.addAddress("::1", "ipv6");

/** Decides who is let in. */
export class Access {
  readonly hasCredentials: boolean;
  readonly origins: string[];
  readonly #hosts: Set<string>;
  readonly #tokens: { actor?: string; digest: Buffer }[];
  readonly #authenticate: AccessOptions["authenticate"];

  constructor({ token = {}, authenticate, hosts = [], origins = [] }: AccessOptions) {
    const named: [string | undefined, string][] =
      typeof token === "string" ? [[undefined, token]] : Object.entries(token);
    this.#tokens = named.map(([actor, text]) => ({ actor, digest: digestOf(checkToken(text)) }));
    if (new Set(named.map(([, text]) => text)).size < named.length) {
      throw invalidOption("Two people have the same token.", "Give each their own, so that answers can be told apart.");
    }
    this.#authenticate = authenticate;
    this.hasCredentials = named.length > 0 || authenticate !== undefined;
    this.#hosts = new Set(hosts.map(hostnameOf));
    this.origins = origins.map((origin) => parseWebUrl(origin, "An origin").origin);
    const outside = [...this.#hosts].find((host) => !isLoopback(host));
    if (outside !== undefined) this.requireCredentials(outside);
  }

  requireCredentials(host: string): void {
    if (this.hasCredentials) return;
    throw new KeelsonError("token_required", {
      message: `Without a token, anyone who can reach ${host} could start runs and approve writes.`,
      hint: "Give a bearer token (for `keelson serve`, in KEELSON_TOKEN), or stay on 127.0.0.1.",
    });
  }

  /** Keeps out the pages of other sites: by Host those whose name was pointed at this machine, by Origin the rest. */
  checkSource(request: Request): void {
    const host = request.headers.get("host") ?? new URL(request.url).host;
    const own = URL.parse(`http://${host}`);
    const name = own?.hostname ?? "";
    if (!(isLoopback(name) || this.#hosts.has(name) || (this.hasCredentials && isIP(unbracketed(name))))) {
      throw new KeelsonError("forbidden_host", {
        message: `This server does not answer to the name ${JSON.stringify(host)}.`,
        hint: "Allow the name with `hosts`, or with --server-name.",
      });
    }
    const origin = request.headers.get("origin");
    if (origin === null || this.origins.includes(origin)) return;
    const from = URL.parse(origin)?.host;
    // A proxy may have replaced the Host, and then the page's own name is among `hosts`.
    if (from !== undefined && (from === own?.host || this.#hosts.has(from))) return;
    throw new KeelsonError("forbidden_origin", {
      message: `Pages of ${JSON.stringify(origin)} may not call this server.`,
      hint: "Allow the site with `origins`, or with --allow-origin.",
    });
  }

  /** Resolves to the caller's name, if the credentials give one. */
  async identify(request: Request): Promise<string | undefined> {
    if (!this.hasCredentials) return undefined;
    const given = /^bearer +(.+)$/i.exec(request.headers.get("authorization") ?? "")?.[1];
    const digest = digestOf(given ?? "");
    const match = this.#tokens.find((token) => timingSafeEqual(token.digest, digest));
    if (match) return match.actor;
    const actor = await this.#authenticate?.(request);
    if (typeof actor === "string" && actor !== "") return actor;
    throw new KeelsonError("unauthorized", {
      message: given === undefined ? "The request has no credentials that this server knows." : "The token is wrong.",
      hint: this.#tokens.length > 0 ? "Send the header Authorization: Bearer TOKEN." : "Sign in first.",
    });
  }
}

export function isLoopback(host: string): boolean {
  const address = unbracketed(host);
  if (!isIP(address)) return /(^|\.)localhost$/i.test(host);
  return LOOPBACK.check(address, isIP(address) === 6 ? "ipv6" : "ipv4");
}

export function unbracketed(host: string): string {
  return host.replace(/^\[(.*)\]$/, "$1");
}

/** The message leaves the URL out, since the path of a webhook is often its secret. */
export function parseWebUrl(text: string, subject: string): URL {
  const url = URL.parse(text);
  if (url && /^https?:$/.test(url.protocol) && url.username === "" && url.password === "") return url;
  throw invalidOption(
    `${subject} must be an http or https URL without a user or password.`,
    "For example: https://app.example.com",
  );
}

function hostnameOf(host: string): string {
  const name = URL.parse(host.includes("://") ? host : `http://${isIP(host) === 6 ? `[${host}]` : host}`)?.hostname;
  if (name && !name.includes("*")) return name;
  throw invalidOption(
    `${JSON.stringify(host)} is not a host name.`,
    "Give each name in full, such as runs.example.com.",
  );
}

function checkToken(token: unknown): string {
  const text = typeof token === "string" ? token.trim() : "";
  if (/^[!-~]+$/.test(text)) return text;
  throw invalidOption(
    "A token is empty, or has a space or a character outside ASCII.",
    "Make one with: openssl rand -hex 32",
  );
}

function digestOf(token: string): Buffer {
  return hash("sha256", token, "buffer");
}
