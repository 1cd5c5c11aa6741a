import { KeelsonError } from "../log/errors.ts";

/** `name` is a host name, `*.` and a domain, or `*`. With no port, every port is allowed. */
export type HostRule = { name: string; port?: string };

/** Reads entries such as "api.example.com", "127.0.0.1:8080", "*.example.com" and "*". */
export function parseHosts(entries: readonly string[]): HostRule[] {
  return entries.map((entry) => {
    const [, wildcard = "", host = "", port] =
      /^(\*\.)?(\*|\[[\da-f:.]+\]|[^\s:/@?#*,\\]+)(?::(\d+))?$/i.exec(entry.trim()) ?? [];
    if (host === "*" && wildcard === "") return { name: host, port };
    if (host !== "*" && URL.canParse(`http://${host}`))
      return { name: wildcard + new URL(`http://${host}`).hostname, port };
    throw new KeelsonError("invalid_host", {
      message: `${JSON.stringify(entry)} is not a host.`,
      hint: 'Give one host with no scheme or path, such as "api.example.com", "127.0.0.1:8080" or "*.example.com".',
    });
  });
}

/** The URL, if it is http or https and a rule allows its host. */
export function allowedUrl(text: string, rules: readonly HostRule[], base?: URL): URL {
  const url = URL.canParse(text, base?.href) ? new URL(text, base) : undefined;
  if (url?.protocol !== "http:" && url?.protocol !== "https:")
    throw new KeelsonError("bind_arguments_invalid", {
      message: `${JSON.stringify(text)} is not an http or https URL.`,
      hint: "Give a whole URL, such as https://example.com/orders.",
    });
  const port = url.port || (url.protocol === "https:" ? "443" : "80");
  const fits = ({ name }: HostRule): boolean =>
    name.startsWith("*") ? url.hostname.endsWith(name.slice(1)) : url.hostname === name;
  if (rules.some((rule) => fits(rule) && (rule.port ?? port) === port)) return url;
  throw new KeelsonError("host_not_allowed", {
    message: `The host ${url.host} is not allowed.`,
    hint: `Allow it with --allow-host ${url.host}, or add it to allowHosts in the provider settings.`,
  });
}
