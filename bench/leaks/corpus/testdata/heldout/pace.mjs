// Requests that arrive at random, as those of many clients do.
import { setTimeout as sleep } from "node:timers/promises";

export const length = Number(process.argv[2]);

export async function pace(perSecond, handle, seconds = length) {
  const start = performance.now();
  for (let n = 0, due = start; performance.now() - start < seconds * 1000; n++) {
    await handle(n);
    due -= (Math.log(1 - Math.random()) / perSecond) * 1000;
    await sleep(Math.max(0, due - performance.now()));
  }
}
