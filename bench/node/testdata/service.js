// A service that parses requests, keeps an LRU cache of about 60 MiB and renders
// answers, for as many turns of the event loop as its argument says. It prints its CPU
// time in microseconds.
const CACHED = 100000;
/** @type {Map<number, {items: {price: number}[]}>} */
const cache = new Map();
let seed = 1;

function serve() {
  seed = (seed * 48271) % 2147483647;
  const id = seed % (2 * CACHED);
  const items = [1, 2, 3, 4].map((n) => ({ sku: `sku-${id}-${n}`, price: id / n }));
  const order = cache.get(id) || JSON.parse(JSON.stringify({ id, customer: `customer ${id}`, items }));
  cache.delete(id);
  cache.set(id, order);
  if (cache.size > CACHED) cache.delete(oldest.next().value);
  return JSON.stringify(order).length;
}
const oldest = cache.keys();

/** @param {number} left */
function turn(left) {
  for (let i = 0; i < 500; i++) serve();
  if (left > 0) setImmediate(turn, left - 1);
}

process.on("exit", () => console.log(process.cpuUsage().user + process.cpuUsage().system));
if (Number(process.argv[2]) > 0) turn(Number(process.argv[2]));
