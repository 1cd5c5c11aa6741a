import { once } from "node:events";
import { connect, createServer } from "node:net";

/** Stands between clients and the server at `url`, and breaks their connections when told to. */
export async function startProxy(url) {
  const target = new URL(url);
  const sockets = new Set();
  let doomed;
  const server = createServer({ noDelay: true }, (client) => {
    const upstream = connect({ host: target.hostname, port: Number(target.port || 5432), noDelay: true });
    let onAnswer;
    for (const socket of [client, upstream]) {
      sockets.add(socket);
      socket.on("error", () => {});
      socket.on("close", () => {
        sockets.delete(socket);
        client.destroy();
        upstream.destroy();
      });
    }
    client.on("data", (bytes) => {
      if (doomed && bytes.includes(doomed.text)) [onAnswer, doomed] = [doomed.resolve, undefined];
      upstream.write(bytes);
    });
    upstream.on("data", (bytes) => {
      if (onAnswer === undefined) return client.write(bytes);
      onAnswer();
      client.destroy();
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const dropAll = () => {
    for (const socket of sockets) socket.destroy();
  };
  return {
    url: Object.assign(new URL(url), { host: `127.0.0.1:${server.address().port}` }).href,
    dropAll,
    /** The next request with this text reaches the server, and its answer is lost. Resolves when that has happened. */
    loseAnswerTo: (text) =>
      new Promise((resolve) => {
        doomed = { text, resolve };
      }),
    close() {
      server.close();
      dropAll();
    },
  };
}
