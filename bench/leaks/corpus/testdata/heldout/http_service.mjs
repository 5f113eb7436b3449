// Healthy: an HTTP server of JSON, and its client.
import { once } from "node:events";
import { createServer, get } from "node:http";
import { json } from "node:stream/consumers";
import { pace } from "./pace.mjs";

const server = createServer((request, reply) => reply.end(JSON.stringify(Array.from({ length: 80 }, (_, id) => ({ id, url: request.url })))));
await once(server.listen(0, "127.0.0.1"), "listening");
await pace(25, async (n) => {
  const [reply] = await once(get({ host: "127.0.0.1", port: server.address().port, path: `/item/${n}` }), "response");
  await json(reply);
});
server.close();
