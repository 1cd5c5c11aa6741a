// A small shop on loopback. Like many real ones, it takes an order each time it is sent one.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";

type Order = { id: number; reference: string; user: string; items: string[] };
type Session = { user: string; cart: string[] };
type Reply = { status: number; headers: Record<string, string>; body?: string };

export interface ShopOptions {
  port?: number;
  /** Breaks the checkout page. */
  broken?: boolean;
  /** Awaited after an order is taken and before it is answered. */
  onOrder?(order: Order): unknown;
}

export interface Shop {
  url: string;
  orders: Order[];
  /** The method and path of every request so far. */
  requests: string[];
  close(): Promise<unknown>;
}

export const PASSWORD = "open-sesame";
const ITEMS = new Map([
  ["tea", "Green tea"],
  ["mug", "Stoneware mug"],
  ["pot", "Cast-iron pot"],
]);

const asText = (value: string): string => value.replace(/[&<>"']/g, (char) => `&#${char.charCodeAt(0)};`);
const redirect = (location: string, headers = {}): Reply => ({ status: 303, headers: { location, ...headers } });
const page = (title: string, content = "", status = 200): Reply => ({
  status,
  headers: { "content-type": "text/html; charset=utf-8" },
  body: `<!doctype html><html lang="en"><title>${title}</title><link rel="icon" href="data:,">
    <body style="font: 20px/1.6 sans-serif; margin: 3em"><h1>${title}</h1>${content}`,
});

const SIGN_IN_FORM = `<form method="post" action="/sign-in">
  <p><label>User <input name="user"></label>
  <p><label>Password <input name="password" type="password"></label>
  <p><button>Sign in</button></form>`;

function itemPage(sku: string, { cart }: Session): Reply {
  const title = ITEMS.get(sku);
  if (title === undefined) return page("No such item", "", 404);
  const status = `<p role="status">${cart.includes(sku) ? "In your cart" : "In stock"}</p>`;
  return page(title, `${status}<form method="post"><button>Add to cart</button></form>`);
}

function checkoutPage(reference: string, { cart }: Session, orders: Order[]): Reply {
  const order = orders.find((placed) => placed.reference === reference);
  if (order) return page("Thank you", `<p role="status">Order ${order.id} placed</p>`);
  const lines = cart.map((sku) => `<li>${ITEMS.get(sku)}`).join("");
  return page(
    "Checkout",
    `<ul>${lines}</ul><p>Reference: ${asText(reference)}<form method="post"><button>Place order</button></form>`,
  );
}

export async function startShop({ port = 0, broken = false, onOrder }: ShopOptions = {}): Promise<Shop> {
  const sessions = new Map<string, Session>();
  const orders: Order[] = [];
  const requests: string[] = [];

  function signIn(form: URLSearchParams): Reply {
    if (form.get("password") !== PASSWORD)
      return page("Sign in", `<p role="alert">Wrong password</p>${SIGN_IN_FORM}`, 401);
    const id = randomUUID();
    sessions.set(id, { user: form.get("user") ?? "", cart: [] });
    return redirect("/", { "set-cookie": `shop_session=${id}; HttpOnly; SameSite=Lax` });
  }

  async function answer(request: IncomingMessage): Promise<Reply> {
    const { url = "/" } = request;
    const { pathname, searchParams } = new URL(url, "http://127.0.0.1");
    const reference = searchParams.get("reference") ?? "";
    const posted = request.method === "POST";
    if (pathname === "/api/orders") {
      const found = orders.filter((order) => reference === "" || order.reference === reference);
      return { status: 200, headers: { "content-type": "application/json" }, body: JSON.stringify({ orders: found }) };
    }
    if (pathname === "/sign-in")
      return posted ? signIn(new URLSearchParams(await text(request))) : page("Sign in", SIGN_IN_FORM);
    const session = sessions.get(/shop_session=([\w-]+)/.exec(request.headers.cookie ?? "")?.[1] ?? "");
    if (!session) return redirect("/sign-in");
    if (pathname === "/") return page("Welcome", `<p>Signed in as ${asText(session.user)}`);
    if (pathname === "/checkout") {
      if (broken) return page("Something went wrong", "", 500);
      if (!posted) return checkoutPage(reference, session, orders);
      const order = { id: orders.length + 1, reference, user: session.user, items: session.cart.splice(0) };
      orders.push(order);
      await onOrder?.(order);
      return redirect(url);
    }
    const sku = pathname.replace("/items/", "");
    if (!posted || !ITEMS.has(sku)) return itemPage(sku, session);
    session.cart.push(sku);
    return redirect(pathname);
  }

  const server = createServer(async (request, response) => {
    requests.push(`${request.method} ${request.url}`);
    const { status, headers, body } = await answer(request).catch(() => page("Bad request", "", 400));
    response.writeHead(status, headers).end(body);
  });
  await once(server.listen(port, "127.0.0.1"), "listening");
  const close = (): Promise<unknown> => new Promise((closed) => server.close(closed).closeAllConnections());
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, orders, requests, close };
}
