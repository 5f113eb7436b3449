// Healthy: each session is deleted by its timer after seven seconds.
import { randomUUID } from "node:crypto";
import { pace } from "./pace.mjs";

const sessions = new Map();
await pace(100, (n) => {
  const id = randomUUID();
  sessions.set(id, { cart: Array.from({ length: 50 }, (_, k) => ({ sku: `${n}/${k}` })) });
  setTimeout(() => sessions.delete(id), 7000).unref();
});
