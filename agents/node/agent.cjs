// The memcensus agent. It runs on the main thread, reaches every thread through an
// inspector session that opens no port, and answers the recorder in lines of JSON.
// internal/source/node/wire.go is the other end.
//
// It must never throw into the program, keep it alive or print. Its syntax is that of
// Node 12, since NODE_OPTIONS reaches every Node that the program starts.
//
// It never has the inspector run JavaScript in a worker: if that meets the worker's end,
// Node crashes, or terminate() is lost. A worker that preloads it answers by itself.

/**
 * @typedef {object} Settings
 * @property {string} socket
 * @property {string} token
 * @property {number} interval Mean bytes between samples; 0 for no sampling.
 *
 * @typedef {object} Request
 * @property {number} id
 * @property {"usage" | "profile" | "track" | "gc" | "snapshot" | "leave"} op
 * @property {number} [interval]
 *
 * @typedef {(error: {message: string} | null | undefined, result: any) => void} Callback
 *
 * @typedef {object} Thread
 * @property {number} id 0 for the main thread.
 * @property {(method: string, params: object, callback?: Callback) => void} post
 * @property {(callback: Callback) => void} measure
 */

const KEY = "memcensus";
/** How long the program may wait for a recorder that has stopped reading. */
const WRITE_PATIENCE_MS = 5000;
const MAX_COLLECTIONS = 4096;

/** Starts to watch the thread that it runs on. */
function startProbe() {
  const { PerformanceObserver, performance } = require("node:perf_hooks");
  const v8 = require("node:v8");
  /** @type {{at: number, ms: number, kind: number}[]} */
  const collections = [];
  const note = (/** @type {any[]} */ entries) => {
    for (const entry of entries.slice(0, MAX_COLLECTIONS - collections.length)) {
      collections.push({ at: performance.timeOrigin + entry.startTime, ms: entry.duration, kind: (entry.detail || entry).kind });
    }
  };
  /** @type {any} */
  const observer = new PerformanceObserver((list) => note(list.getEntries()));
  observer.observe({ entryTypes: ["gc"] });
  return {
    stop: () => observer.disconnect(),
    measure() {
      if (observer.takeRecords) note(observer.takeRecords());
      const { arrayBuffers } = process.memoryUsage();
      return { usage: { heap: v8.getHeapStatistics(), spaces: v8.getHeapSpaceStatistics(), arrayBuffers, collections: collections.splice(0) } };
    },
  };
}

/**
 * Opens the line between the main thread and one worker.
 * @type {(thread: number, hear: (data: any) => void) => {postMessage(data: unknown): void, close(): void}}
 */
function openChannel(thread, hear) {
  /** @type {any} */
  const channel = new (require("node:worker_threads").BroadcastChannel)(`${KEY}-${thread}`);
  channel.onmessage = (/** @type {any} */ event) => hear(event.data);
  channel.unref();
  return channel;
}

/** @param {number} thread */
function serveInWorker(thread) {
  const probe = startProbe();
  const channel = openChannel(thread, (isWanted) => {
    try {
      if (isWanted) return channel.postMessage(probe.measure());
    } catch (_) {
      // The main thread falls back on the heap's totals.
    }
    probe.stop();
  });
  channel.postMessage(probe.measure());
}

/** A worker, as the main thread sees it. */
class WorkerThread {
  /**
   * @param {Agent} agent
   * @param {string} sessionId
   * @param {number} id
   */
  constructor(agent, sessionId, id) {
    this.agent = agent;
    this.sessionId = sessionId;
    this.id = id;
    this.lastCall = 0;
    /** @type {Map<number, Callback | undefined>} */
    this.waiting = new Map();
    this.hasSpoken = false;
    /** @type {Callback | null} */
    this.measuring = null;
    const hear = agent.guard((/** @type {object} */ answer) => {
      (this.measuring || agent.relay(0, this))(null, answer);
      this.measuring = null;
      this.hasSpoken = true;
    });
    this.channel = require("node:worker_threads").BroadcastChannel ? openChannel(id, hear) : null;
  }

  /** @type {Thread["post"]} */
  post(method, params, callback) {
    this.waiting.set(++this.lastCall, callback);
    const message = JSON.stringify({ id: this.lastCall, method, params });
    this.agent.post("NodeWorker.sendMessageToWorker", { sessionId: this.sessionId, message });
  }

  /** @param {{id: number, error?: {message: string}, result?: object}} message */
  hear({ id, error, result }) {
    const callback = this.waiting.get(id);
    this.waiting.delete(id);
    if (callback) callback(error, result);
  }

  /**
   * The totals come even from a busy worker, and the rest when its event loop turns.
   * @param {Callback} callback
   */
  measure(callback) {
    const unawaited = this.agent.relay(0, this);
    const shouldAnswer = this.hasSpoken && !this.measuring;
    this.post("Runtime.getHeapUsage", {}, shouldAnswer ? unawaited : callback);
    if (this.measuring || !this.channel) return;
    this.measuring = shouldAnswer ? callback : unawaited;
    this.channel.postMessage(true);
  }

  close() {
    if (!this.channel) return;
    this.channel.postMessage(false);
    this.channel.close();
  }
}

/**
 * Returns a function that writes a message at once, so that it works at exit and
 * leaves nothing pending to keep the program alive.
 * @param {number} fd
 * @param {() => void} fail
 */
function writerTo(fd, fail) {
  const { writeSync } = require("node:fs");
  const stringify = JSON.stringify;
  const nap = new Int32Array(new SharedArrayBuffer(4));
  /** @type {Buffer[]} */
  const queue = [];
  return (/** @type {object} */ message) => {
    // A worker's answer interrupts whatever runs, this function included.
    if (queue.push(Buffer.from(`${stringify(message)}\n`)) > 1) return;
    for (let written = 0, waited = 0; queue.length > 0; ) {
      try {
        written += writeSync(fd, queue[0], written);
        waited = 0;
      } catch (error) {
        if (/** @type {NodeJS.ErrnoException} */ (error).code !== "EAGAIN" || ++waited > WRITE_PATIENCE_MS) return fail();
        Atomics.wait(nap, 0, 0, 1);
      }
      if (written === queue[0].length) {
        queue.shift();
        written = 0;
      }
    }
  };
}

class Agent {
  /** @param {Settings} settings */
  constructor(settings) {
    const { Session } = require("node:inspector");
    /** @type {any} */
    this.session = new Session();
    /** @type {Map<string, WorkerThread>} */
    this.workers = new Map();
    /** @type {Thread} */
    this.main = { id: 0, post: this.post.bind(this), measure: (callback) => callback(null, this.probe.measure()) };
    this.interval = settings.interval;
    this.active = true;
    this.onExit = this.guard(() => this.exit());
    // V8 has one sampler for each heap, and the program's own use comes first.
    this.samplerTaken = /(^| )--heap[-_]prof( |$)/.test(`${process.execArgv.join(" ")} ${process.env.NODE_OPTIONS}`);

    /** @type {any} */
    this.socket = require("node:net").connect(settings.socket).unref().setEncoding("utf8");
    this.socket.on("error", () => this.leave()).on("close", () => this.leave());
    this.probe = startProbe();
    this.write = writerTo(this.socket._handle.fd, () => this.leave());
    this.send({ kind: "hello", token: settings.token, interval: this.interval, samplerTaken: this.samplerTaken });
  }

  run() {
    let partial = "";
    this.socket.on(
      "data",
      this.guard((/** @type {string} */ text) => {
        const lines = (partial + text).split("\n");
        partial = lines.pop() || "";
        for (const line of lines) this.handle(JSON.parse(line));
      }),
    );
    process.on("exit", this.onExit);
    this.session.connect();
    this.on("NodeWorker.attachedToWorker", (params) => this.addWorker(params.sessionId, params.workerInfo.title));
    this.on("NodeWorker.detachedFromWorker", (params) => this.dropWorker(params.sessionId));
    this.on("NodeWorker.receivedMessageFromWorker", (params) => {
      const worker = this.workers.get(params.sessionId);
      if (worker) worker.hear(JSON.parse(params.message));
    });
    this.post("NodeWorker.enable", { waitForDebuggerOnStart: false });
    this.startSampling(this.main);
  }

  /**
   * @template {any[]} Args
   * @param {(...args: Args) => void} work
   * @returns {(...args: Args) => void}
   */
  guard(work) {
    return (...args) => {
      try {
        if (this.active) work(...args);
      } catch (error) {
        this.send({ kind: "failure", error: String(error) });
        this.leave();
      }
    };
  }

  /** @param {object} message */
  send(message) {
    if (this.active) this.write(message);
  }

  /** @type {(event: string, listener: (params: any) => void) => void} */
  on(event, listener) {
    this.session.on(
      event,
      this.guard((message) => listener(message.params)),
    );
  }

  /** @type {Thread["post"]} */
  post(method, params, callback) {
    this.session.post(method, params, callback ? this.guard(callback) : undefined);
  }

  /** @type {(sessionId: string, title: string) => void} */
  addWorker(sessionId, title) {
    // Only the title has its threadId: "[worker 3] name".
    const worker = new WorkerThread(this, sessionId, Number((/\d+/.exec(title) || [sessionId])[0]));
    this.workers.set(sessionId, worker);
    this.startSampling(worker);
  }

  /** @param {string} sessionId */
  dropWorker(sessionId) {
    const worker = this.workers.get(sessionId);
    if (!worker) return;
    this.workers.delete(sessionId);
    worker.close();
    this.send({ kind: "gone", thread: worker.id });
  }

  /** @param {Thread} thread */
  startSampling(thread) {
    const interval = this.interval;
    if (interval === 0 || this.samplerTaken) return;
    thread.post("HeapProfiler.startSampling", { samplingInterval: interval }, (error) => {
      if (!error) this.send({ kind: "sampling", thread: thread.id, interval });
    });
  }

  /**
   * Returns a callback that passes a thread's answer on to the recorder.
   * @type {(id: number, thread: Thread) => Callback}
   */
  relay(id, thread) {
    return (error, result) => this.send(Object.assign({ kind: "answer", id, thread: thread.id }, error ? { error: error.message } : result));
  }

  /**
   * V8 collects before it gives a profile, and for that need not wait for the event loop.
   * @type {(thread: Thread, callback: Callback) => void}
   */
  collectGarbage(thread, callback) {
    if (this.samplerTaken) return thread.post("HeapProfiler.collectGarbage", {}, callback);
    if (this.interval === 0) thread.post("HeapProfiler.startSampling", {});
    thread.post(`HeapProfiler.${this.interval === 0 ? "stopSampling" : "getSamplingProfile"}`, {}, (error) => callback(error, {}));
  }

  /** @param {Request} request */
  handle({ id, op, interval }) {
    if (op === "leave") return this.leave();
    const wasSampling = this.interval > 0 && !this.samplerTaken;
    const threads = op === "snapshot" ? [this.main] : [...this.workers.values(), this.main];
    if (op === "track") this.interval = interval || 0;
    this.send({ kind: "asking", id, threads: threads.map((thread) => thread.id) });
    for (const thread of threads) {
      const answer = this.relay(id, thread);
      if (op === "usage") thread.measure(answer);
      else if (op === "gc") this.collectGarbage(thread, answer);
      else if (op === "snapshot") this.snapshot(id, answer);
      else if (wasSampling) thread.post(op === "track" ? "HeapProfiler.stopSampling" : "HeapProfiler.getSamplingProfile", {}, answer);
      else answer(null, {});
      if (op === "track") this.startSampling(thread);
    }
  }

  /** @type {(id: number, callback: Callback) => void} */
  snapshot(id, callback) {
    const event = "HeapProfiler.addHeapSnapshotChunk";
    this.on(event, (params) => this.send({ kind: "chunk", id, text: params.chunk }));
    this.post("HeapProfiler.takeHeapSnapshot", {}, (error, result) => {
      this.session.removeAllListeners(event);
      callback(error, result);
    });
  }

  exit() {
    const answer = this.relay(0, this.main);
    this.main.measure(answer);
    if (this.interval > 0 && !this.samplerTaken) this.post("HeapProfiler.stopSampling", {}, answer);
    this.send({ kind: "exit" });
    this.leave();
  }

  leave() {
    if (!this.active) return;
    this.active = false;
    try {
      delete (/** @type {any} */ (process)[Symbol.for(KEY)]);
      process.removeListener("exit", this.onExit);
      this.socket.destroy();
      this.probe.stop();
      for (const worker of this.workers.values()) worker.close();
      this.session.disconnect(); // which stops the sampling
    } catch (_) {
      // There is nobody left to tell.
    }
  }
}

/** @param {Settings} settings */
function start(settings) {
  if (Symbol.for(KEY) in process) throw new Error("another recorder is profiling it");
  const agent = new Agent(settings);
  agent.guard(() => {
    // The recorder calls this through the inspector while the event loop is busy.
    const handle = agent.guard((/** @type {Request} */ request) => agent.handle(request));
    Object.defineProperty(process, Symbol.for(KEY), { value: handle, configurable: true });
    agent.run();
  })();
}

exports.start = start;

try {
  const { threadId } = require("node:worker_threads");
  // Loaded through the inspector, it has no file and waits to be started.
  const settings = __filename && process.env.MEMCENSUS_NODE;
  if (settings && threadId === 0) start(JSON.parse(settings));
  else if (settings) serveInWorker(threadId);
} catch (_) {
  // The recording is over, or this Node has no inspector. The program runs as it would.
}
