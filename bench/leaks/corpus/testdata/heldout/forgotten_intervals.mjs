// Leaks: a client that drops its connection leaves its heartbeat running.
import { pace } from "./pace.mjs";

await pace(80, (n) => {
  const client = { seen: new Set(Array.from({ length: 200 }, (_, k) => `topic-${n}-${k}`)) };
  const heartbeat = setInterval(() => client.seen.size, 30_000).unref();
  if (Math.random() > 0.15) clearInterval(heartbeat);
});
