// Keys of model providers and MCP servers do not pass through the engine's secrets, so they are told by their looks.

const SHORTEST_TOKEN = 20;
const LONG_WORD = new RegExp(`[\\w-]{${SHORTEST_TOKEN},}`, "g");

/** Whether a variable, header or flag of this name is likely to hold a secret. */
export function namesSecret(name: string): boolean {
  return /^[\w -]*(key|token|secret|password|authorization)/i.test(name);
}

/** Text without the user and password of any URL, and without long words of letters and digits other than `kept`. */
export function maskCredentials(text: string, kept?: string): string {
  return text
    .replace(/:\/\/[^\s/]*@/g, "://***@")
    .replace(LONG_WORD, (word) => (/\d/.test(word) && !kept?.includes(word) ? "***" : word));
}
