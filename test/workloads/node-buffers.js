// Holds known amounts of Buffers, each made in another way by a function of its own. It prints a line
// when it has them all. For a line on its input it drops half of what `zeroed` made, calls `late`, collects
// and answers.
const fs = require("node:fs");
const zlib = require("node:zlib");
const { Worker, isMainThread, parentPort } = require("node:worker_threads");

const MIB = 1 << 20;
const kept = [];

function zeroed() {
  return Buffer.alloc(MIB); // planted: zeroed
}

function twin() {
  return Buffer.alloc(MIB); // planted: twin
}

function unsafe() {
  return Buffer.allocUnsafe(MIB).fill(1); // planted: unsafe
}

function pooled() {
  return Buffer.allocUnsafe(1024); // planted: pooled
}

function encoded(text) {
  return Buffer.from(text); // planted: encoded
}

function joined(parts) {
  return Buffer.concat(parts); // planted: joined
}

function typed() {
  return new Float64Array(MIB / 8); // planted: typed
}

function read(path) {
  return fs.readFileSync(path); // planted: read
}

function inflated(packed) {
  return zlib.gunzipSync(packed); // planted: inflated
}

function inlined(bytes) {
  return new Uint8Array(bytes); // planted: inlined
}

function hot(bytes) {
  return inlined(bytes); // planted: hot
}

function inWorker() {
  return Buffer.alloc(MIB); // planted: inWorker
}

function late() {
  return Buffer.alloc(MIB); // planted: late
}

function keep(count, make, argument) {
  for (let i = 0; i < count; i++) kept.push(make(argument));
}

if (isMainThread) {
  const ones = Buffer.alloc(MIB, 1);
  fs.writeFileSync(process.argv[2], ones);
  keep(16, zeroed);
  keep(9, twin);
  keep(10, unsafe);
  keep(32 * 1024, pooled);
  keep(11, encoded, "x".repeat(MIB));
  keep(12, joined, [ones.subarray(0, 1000), ones.subarray(1000)]);
  keep(13, typed);
  keep(14, read, process.argv[2]);
  keep(15, inflated, zlib.gzipSync(ones));
  for (let i = 0; i < 200000; i++) hot(8);
  keep(17, hot, MIB);
  const worker = new Worker(__filename).on("message", () => console.log("ready"));
  process.stdin.on("end", () => worker.terminate());
  process.stdin.on("data", () => {
    kept.fill(null, 0, 8);
    keep(1, late);
    require("node:v8").setFlagsFromString("--expose-gc");
    require("node:vm").runInNewContext("gc")();
    console.log("collected");
  });
} else {
  keep(18, inWorker);
  parentPort.on("message", () => {}).postMessage("ready");
}
