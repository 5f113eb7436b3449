// Leaks: each request listens on the server's abort signal, and never stops.
import { setMaxListeners } from "node:events";
import { pace } from "./pace.mjs";

const { signal } = new AbortController();
setMaxListeners(0, signal);
await pace(60, (n) => {
  const rows = Array.from({ length: 40 }, (_, row) => ({ id: `${n}-${row}`, at: new Date() }));
  signal.addEventListener("abort", () => console.log(rows.length));
  JSON.stringify(rows);
});
