// Makes Buffers in awkward places and on ever new stacks, and prints a digest of all that it saw.
const crypto = require("node:crypto");
const vm = require("node:vm");
const zlib = require("node:zlib");
const { Worker, isMainThread, parentPort } = require("node:worker_threads");

const digest = crypto.createHash("sha1");
const text = "é€x".repeat(3000);

const makers = [
  () => Buffer.from(text),
  () => Buffer.from(Buffer.from(text).toString("base64"), "base64"),
  () => new TextEncoder().encode(text),
  () => structuredClone(new Uint8Array(5000).fill(3)),
  () => new Uint8Array(new Uint8Array(48).fill(2).buffer),
  () => new Uint8Array(new SharedArrayBuffer(4000).slice(100)),
  () => zlib.inflateSync(zlib.deflateSync(text)),
  () => crypto.createHash("sha512").update(text).digest(),
  () => vm.runInNewContext("new Uint8Array(3000).map((_, i) => i)"),
  () => new Function("return new Uint16Array(900)")(),
  () => Reflect.construct(Uint8Array, [new Proxy([], { get: (_, key) => (key === "length" ? 700 : undefined) })]),
  () => [1, 2].map(() => Buffer.alloc(2000, 1)).sort((a, b) => Buffer.compare(Buffer.concat([a, b]), b))[0],
];

/** The bits of path choose the calls that lead to make. */
function descend(path, make) {
  if (path <= 1) return make();
  if (path & 1) return descend(path >> 1, make);
  return descend(path >> 1, make);
}

function atFullStack(depth) {
  try {
    return atFullStack(depth + 1);
  } catch (_) {
    return new Uint8Array(1000);
  }
}

function work(rounds) {
  for (let i = 0; i < rounds; i++) digest.update(descend(i, makers[i % makers.length]));
}

if (isMainThread) {
  work(Number(process.argv[2]));
  digest.update(atFullStack(0));
  try {
    new ArrayBuffer(2 ** 52);
  } catch (error) {
    digest.update(error.stack);
  }
  const worker = new Worker(__filename).on("message", () => worker.terminate());
  worker.on("exit", (code) => console.log(code, digest.digest("hex")));
} else {
  work(100);
  parentPort.postMessage("busy");
  for (;;) work(1000);
}
