// Keeps 64 MiB, prints its version and the bytes of its heap, and waits for the end of its input.
const v8 = require("node:v8");

function holdBlocks() {
  const blocks = [];
  for (let i = 0; i < 16384; i++) blocks.push(new Array(506).fill(i));
  return blocks;
}

globalThis.held = holdBlocks();
process.stdin.resume();
globalThis.gc();
const heap = v8.getHeapStatistics();
console.log(process.versions.node.split(".")[0], heap.used_heap_size, heap.total_physical_size);
