// Leaks: races each result against a promise that never settles. It idles at the end.
import { setTimeout as sleep } from "node:timers/promises";
import { length, pace } from "./pace.mjs";

const shutdown = new Promise(() => {});
const fetchRows = async (n) => JSON.parse(JSON.stringify(Array.from({ length: 100 }, (_, row) => ({ n, row }))));
await pace(100, (n) => Promise.race([fetchRows(n), shutdown]), length * 0.7);
await sleep(length * 300);
shutdown.then(console.log);
