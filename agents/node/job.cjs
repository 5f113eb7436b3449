// A job is one request of the recorder to the main thread: a heap snapshot or a collection.
// It runs to its end without the event loop, and reports on a socket of its own, so that the
// inspector's port can be closed before it starts. internal/source/runtime/node/job_linux.go is the
// other end.
//
// It sends a line of JSON with the token, then its output, then a zero byte and its failure.

/**
 * @typedef {object} Job
 * @property {string} socket
 * @property {string} token
 * @property {"snapshot" | "gc" | "check"} task
 * @property {boolean} force Whether to go on near V8's limit on the heap.
 */

const MIB = 1 << 20;
/** How long the program may wait for a reader that takes nothing, as on a disk that hangs. */
const WRITE_TIMEOUT_MS = 10000;

/**
 * Returns a function that writes at once. After one failure it discards everything, so a
 * reader that is gone costs the program neither memory nor a long wait.
 * @param {number} fd
 */
function writerTo(fd) {
  const { writeSync } = require("node:fs");
  const nap = new Int32Array(new SharedArrayBuffer(4));
  let broken = false;
  return (/** @type {Buffer} */ bytes) => {
    for (let written = 0, waited = 0; !broken && written < bytes.length; ) {
      try {
        written += writeSync(fd, bytes, written);
        waited = 0;
      } catch (error) {
        broken = /** @type {NodeJS.ErrnoException} */ (error).code !== "EAGAIN" || ++waited > WRITE_TIMEOUT_MS;
        if (!broken) Atomics.wait(nap, 0, 0, 1);
      }
    }
    return !broken;
  };
}

/**
 * Returns the last value, in bytes, that the process was given for a size flag of V8, or 0.
 * @param {string} name
 */
function sizeFlag(name) {
  const words = `${process.env.NODE_OPTIONS} ${process.execArgv.join(" ")}`.replace(/_/g, "-");
  const found = new RegExp(`.*--${name}=(\\d+)`).exec(words);
  return found ? Number(found[1]) * MIB : 0;
}

/** V8 ends the process if what survives a full collection does not fit its old generation. */
function checkHeapLimit() {
  const { heap_size_limit: whole, used_heap_size: used } = require("node:v8").getHeapStatistics();
  // V8 tells only the sum of both generations. The young one's default is at most this.
  const young = Number.parseInt(process.versions.v8, 10) >= 13 ? Math.min(192 * MIB, whole / 3) : Math.min(48 * MIB, whole / 16);
  const limit = sizeFlag("max-old-space-size") || whole - (3 * sizeFlag("max-semi-space-size") || young);
  if (used + Math.max(limit / 20, 6 * MIB) <= limit) return;
  throw new RangeError(
    `its heap holds ${Math.round(used / MIB)} MiB, and V8 may end it at a full collection so near the limit of ${Math.round(limit / MIB)} MiB (--max-old-space-size)`,
  );
}

/**
 * Returns the array through which Node tells every stream's callback how much was read. No public
 * interface has it, and --pending-deprecation would warn of this one.
 * @returns {Int32Array}
 */
function sharedStreamState() {
  const internals = /** @type {any} */ (process);
  const wouldWarn = !internals.noDeprecation;
  try {
    if (wouldWarn) internals.noDeprecation = true;
    return internals.binding("stream_wrap").streamBaseState;
  } catch (_) {
    return new Int32Array(0); // the permission model withholds it
  } finally {
    if (wouldWarn) delete internals.noDeprecation;
  }
}

/**
 * Newer versions of the inspector's takeHeapSnapshot wait for the event loop, so this uses
 * Node's stream. That pushes the whole file at its first read, and would buffer it all.
 * @param {(bytes: Buffer) => void} write
 */
function snapshot(write) {
  // The inspector may have interrupted a stream of the program just before that looks at the
  // state. It would take the end of our stream for its own, and lose its data.
  const state = sharedStreamState();
  const saved = state.slice();
  const stream = require("node:v8").getHeapSnapshot();
  stream.push = (/** @type {Buffer | null} */ piece) => {
    if (piece) write(piece);
    return true;
  };
  const read = stream._read;
  stream._read = () => {}; // Node reads once more at the end, which would write it all again
  try {
    read.call(stream, 0);
  } finally {
    state.set(saved);
  }
  stream.destroy();
}

/** Asking for objects begins with a full collection, and does not wait for the event loop. */
function collectGarbage() {
  const session = new (require("node:inspector").Session)();
  /** @type {(method: string, params: object) => any} */
  const call = (method, params) => {
    /** @type {[Error | null, object | undefined]} */
    let outcome = [null, undefined];
    session.post(method, params, (error, result) => {
      outcome = [error, result];
    });
    if (outcome[0]) throw outcome[0];
    return outcome[1];
  };
  session.connect();
  try {
    call("Runtime.queryObjects", { prototypeObjectId: call("Runtime.evaluate", { expression: "({})" }).result.objectId });
  } finally {
    session.disconnect();
  }
}

/** @param {Job} job */
exports.run = (job) => {
  /** @type {any} */
  const socket = require("node:net").connect(job.socket).unref();
  socket.on("error", () => {});
  try {
    const write = writerTo(socket._handle.fd);
    if (!write(Buffer.from(`${JSON.stringify({ kind: "hello", token: job.token })}\n`))) return;
    let failure = {};
    try {
      if (!job.force) checkHeapLimit();
      if (job.task === "snapshot") snapshot(write);
      else if (job.task === "gc") collectGarbage();
    } catch (error) {
      failure = { error: /** @type {Error} */ (error).message, isRisk: error instanceof RangeError };
    }
    write(Buffer.from(`\0${JSON.stringify(failure)}`));
  } finally {
    socket.destroy();
  }
};
