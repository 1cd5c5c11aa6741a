import { Client } from "../../../src/server/client.ts";

const TOKEN_KEY = "keelson.token";
const ACTOR_KEY = "keelson.actor";

export const DEFAULT_ACTOR = "inspector";

export function api(): Client {
  const token = sessionStorage.getItem(TOKEN_KEY) ?? undefined;
  return new Client({ url: new URL(".", document.baseURI), token, actor: savedActor().trim() || DEFAULT_ACTOR });
}

/** Kept for this tab alone. */
export function saveToken(token: string): void {
  sessionStorage.setItem(TOKEN_KEY, token);
}

export function savedActor(): string {
  return localStorage.getItem(ACTOR_KEY) ?? "";
}

export function saveActor(name: string): void {
  localStorage.setItem(ACTOR_KEY, name);
}
