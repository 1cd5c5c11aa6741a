export { createHandler, type Handler, type HandlerOptions } from "./handler.ts";
export { type ServeOptions, type Server, serve } from "./serve.ts";
export { verifyWebhook, type WebhookOptions } from "./webhook.ts";
export type { WebhookEvent } from "./wire.ts";
