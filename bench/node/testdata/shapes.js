// Holds about 50 MiB in the shape that its argument names, and says how large its heap is.
/** @type {Record<string, [number, (i: number) => unknown]>} */
const shapes = {
  "empty objects": [400000, () => ({ a: {}, b: [] })],
  records: [200000, (i) => ({ id: i, name: `user${i}`, tags: [i, `t${i % 100}`], get: () => i })],
  strings: [60000, () => require("node:crypto").randomBytes(400).toString("hex")],
};
const [count, make] = shapes[process.argv[2]];
globalThis.kept = Array.from({ length: count }, (_, i) => make(i));
console.log(require("node:v8").getHeapStatistics().total_physical_size);
process.stdin.resume();
