// A Node program that does what each line of standard input says, and answers with
// a line of JSON. Its arguments are done first. Sizes are in MiB.
const { execSync, fork, spawn } = require("node:child_process");
const { once } = require("node:events");
const { existsSync, writeSync } = require("node:fs");
const { createServer } = require("node:http");
const inspector = require("node:inspector");
const { createInterface } = require("node:readline");
const v8 = require("node:v8");
const { Worker, isMainThread, parentPort, workerData } = require("node:worker_threads");

// Newer V8 makes several Baskets in one allocation, which its sampler counts as one object.
if (isMainThread) v8.setFlagsFromString("--no-turbo-allocation-folding");

const MIB = 1 << 20;
/** @type {unknown[]} */
const kept = [];
let requests = 0;

/** A Basket takes 56 bytes: three words, and four fields. */
class Basket {
  /** @param {Basket | null} previous */
  constructor(previous) {
    this.previous = previous;
    this.user = 1;
    this.visits = 2;
    this.score = 3;
  }
}

/** @param {number} mib */
function leakBaskets(mib) {
  let last = null;
  for (let i = 0; i < (mib * MIB) / 56; i++) last = new Basket(last);
  kept.push(last);
}

/** @param {number} mib */
function makeGarbage(mib) {
  for (let i = 0; i < mib * 128; i++) kept[0] = new Array(1022).fill(i);
}

/** @type {(mib: number, stuck: boolean) => Promise<void>} A stuck one never returns to its event loop. */
async function startWorker(mib, stuck) {
  const worker = new Worker(__filename, { workerData: { mib, stuck } });
  await once(worker, "message");
  worker.unref();
}

/** @param {unknown} answer */
function say(answer) {
  writeSync(1, `${JSON.stringify(answer === undefined ? "done" : answer)}\n`);
}

/** @type {Record<string, (argument: string) => unknown>} */
const commands = {
  leak: (mib) => leakBaskets(Number(mib)),
  garbage: (mib) => makeGarbage(Number(mib)),
  buffer: (mib) => void kept.push(Buffer.alloc(Number(mib) * MIB, 1)),
  wasm: (mib) => void kept.push(new Uint8Array(new WebAssembly.Memory({ initial: Number(mib) * 16 }).buffer).fill(1)),
  array: (count) => void kept.push(Array.from({ length: Number(count) }, (_, i) => ({ i }))),
  buffers: (mib) => void kept.push(Array.from({ length: Number(mib) * 64 }, () => Buffer.alloc(MIB / 64, 1))),
  drop: () => void kept.splice(0),
  stuck: (mib) => startWorker(Number(mib), true),
  worker: (mib) => startWorker(Number(mib), false),
  churn: async (count) => {
    for (let i = 0; i < Number(count); i++) {
      const worker = new Worker('require("node:worker_threads").parentPort.postMessage(0); for (;;);', { eval: true });
      await once(worker, "message");
      await worker.terminate();
    }
  },
  child: (mib) => new Promise((done) => fork(__filename, [`leak ${mib}`, "exit 0"], { stdio: "ignore" }).on("exit", done)),
  helper: async () => void (await once(fork(__filename, ["status"], { stdio: ["pipe", "pipe", "inherit", "ipc"] }).stdout, "data")),
  serve: () => new Promise((done) => createServer((_, response) => response.end(String(++requests))).listen(0, "127.0.0.1", () => done("done")).unref()),
  stream: () => void spawn("cat", ["/dev/zero"]).stdout.on("end", commands.exit.bind(null, "8")).resume(),
  handle: () => void process.on("SIGUSR1", () => process.exit(9)),
  spin: (file) => {
    say("spinning");
    while (!existsSync(file)) makeGarbage(1);
  },
  block: (file) => void execSync(`echo '"blocked"'; while [ ! -e ${file} ]; do sleep 0.05; done`, { stdio: "inherit" }),
  status: () => ({
    ...process.memoryUsage(),
    physical: v8.getHeapStatistics().total_physical_size,
    spaces: Object.fromEntries(v8.getHeapSpaceStatistics().map((space) => [space.space_name, space.space_used_size])),
    inspector: inspector.url() || "",
    hasAgent: Symbol.for("memcensus") in process,
    requests,
  }),
  exit: (code) => process.exit(Number(code)),
};

/** @param {Iterable<string> | AsyncIterable<string>} lines */
async function obey(lines) {
  for await (const line of lines) {
    const [name, argument] = line.split(" ");
    say(await commands[name](argument));
  }
}

if (isMainThread) {
  kept.push(null);
  obey(process.argv.slice(2)).then(() => obey(createInterface({ input: process.stdin })));
} else {
  setTimeout(() => {
    leakBaskets(workerData.mib);
    parentPort.postMessage("done");
    if (workerData.stuck) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
    parentPort.on("message", commands.drop);
  }, 50);
}
