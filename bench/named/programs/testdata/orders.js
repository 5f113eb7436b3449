// Holds 120 MiB of Buffers and about 90 MiB of objects, says "ready", and waits for standard input to close.
const pool = [];
const orders = new Map();

function fillPool() {
  for (let i = 0; i < 120; i++) pool.push(Buffer.alloc(1 << 20, i));
}

function loadOrders() {
  for (let id = 0; id < 100000; id++) orders.set(id, { id, items: new Array(100).fill(id) });
}

fillPool();
loadOrders();
console.log("ready");
process.stdin.on("end", () => console.log(pool.length + orders.size)).resume();
