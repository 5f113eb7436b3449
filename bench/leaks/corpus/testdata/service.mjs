// A service that handles 100 requests a second: service.mjs SECONDS TRAIT...
import { EventEmitter } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";

const perSecond = 100;
const [seconds, ...traits] = process.argv.slice(2);
const has = (trait) => traits.includes(trait);

const bus = new EventEmitter().setMaxListeners(0);
const cache = new Map();
const sessions = new Map();
const kept = [];
let batch = [];

const numbers = (count, value) => new Array(count).fill(value + 0.5);

function subscribe(request) {
  const state = numbers(1200, request);
  bus.on("update", () => state.length);
}

function openSession(request) {
  sessions.set(request, { history: numbers(400, request) });
}

function keepUpload() {
  kept.push(Buffer.alloc(32 << 10, 1));
}

const requests = seconds * perSecond;
const start = performance.now();
for (let request = 0; request < requests; request++) {
  const order = JSON.parse(JSON.stringify({ id: request, items: Array.from({ length: 30 }, (_, sku) => ({ sku })) }));
  if (has("garbage")) order.scratch = numbers(10_000, request);
  if (has("buffers")) order.body = Buffer.alloc(96 << 10, 1);
  if (has("lru")) {
    cache.set(request, numbers(1500, request));
    cache.delete(request - 400);
  }
  if (has("batches") && batch.push(numbers(2000, request)) === 120) batch = [];
  if (has("step") && request === requests / 2) kept.push(numbers(2_000_000, request));
  // Leaks.
  if (has("listeners")) subscribe(request);
  if (has("sessions")) openSession(request);
  if (has("uploads") && request % 4 === 0) keepUpload();
  await sleep(Math.max(0, start + (request * 1000) / perSecond - performance.now()));
}
