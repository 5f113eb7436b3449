// Holds a heap of one shape, prints the bytes of V8's pages, and echoes its standard input.
//
//   node node-shapes.js SHAPE [COUNT]
const v8 = require("node:v8");

/** @type {(count: number, make: (i: number) => any) => any[]} */
const array = (count, make) => Array.from({ length: count }, (_, i) => make(i));

/** @type {(count: number, make: (i: number) => any) => any[][]} No array of these is long. */
const pieces = (count, make) => array(Math.ceil(count / 500), (i) => array(500, (j) => make(i * 500 + j)));

/** @type {(text: string) => string} */
const flat = (text) => Buffer.from(text).toString();

/** @type {Record<string, (count: number) => unknown>} */
const shapes = {
  "long-array": (n) => array(n, (i) => ({ i })),
  "one-object-many-times": (n) => new Array(n).fill({}),
  "array-of-strings": (n) => array(n, (i) => flat(`key ${i}`)),
  "array-of-numbers": (n) => array(n, (i) => i + 0.5),
  "array-of-booleans": (n) => array(n, (i) => i % 2 === 0),
  "sparse-array": (n) => Object.fromEntries(array(n, (i) => [i * 1009, { i }])),
  map: (n) => new Map(array(n, (i) => [`key ${i}`, { i }])),
  "map-of-integers": (n) => new Map(array(n, (i) => [i, i])),
  set: (n) => new Set(array(n, (i) => ({ i }))),
  "weak-map": (n) => {
    const keys = pieces(n, () => ({}));
    return [keys, new WeakMap(keys.flat().map((key) => [key, {}]))];
  },
  dictionary: (n) => Object.fromEntries(array(n, (i) => [`key${i}`, i])),
  "empty-objects": (n) => pieces(n, () => ({})),
  records: (n) => pieces(n, (i) => ({ id: i, name: `user ${i}`, tags: [i, i + 0.5], at: new Date(i) })),
  list: (n) => array(n, () => 0).reduce((next) => ({ next }), null),
  closures: (n) => pieces(n, (i) => () => i),
  functions: (n) => pieces(n / 4, (i) => new Function(`return ${i}`)),
  "bound-functions": (n) => pieces(n, (i) => Math.max.bind(null, i)),
  classes: (n) => pieces(n / 4, (i) => ({ [`field${i}`]: i })),
  symbols: (n) => pieces(n, (i) => ({ [Symbol(`s${i}`)]: i })),
  buffers: (n) => pieces(n / 2, () => new Uint8Array(100)),
  "long-strings": (n) => pieces(n / 8, (i) => flat(`${i}`.padEnd(1000, "x"))),
  "wide-strings": (n) => pieces(n / 8, (i) => flat(`${i}`.padEnd(1000, "語"))),
  "control-strings": (n) => pieces(n / 8, (i) => flat(`${i}`.padEnd(1000, "\x01"))),
  "one-string": (n) => flat("x".repeat(n * 250)),
  rope: (n) => array(n, String).reduce((text, piece) => text + piece, ""),
  "rope-of-one-piece": (n) => "x".repeat(n * 1000),
  nothing: () => null,
};

globalThis.kept = shapes[process.argv[2]](Number(process.argv[3] || 4e5));
console.log(v8.getHeapStatistics().total_physical_size);
process.stdin.pipe(process.stdout);
