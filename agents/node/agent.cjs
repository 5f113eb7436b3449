// The memcensus agent. It runs on the main thread, reaches every thread through an
// inspector session that opens no port, and answers the recorder in lines of JSON.
// internal/source/runtime/node/wire.go is the other end.
//
// It must never throw into the program, keep it alive or print. Its syntax is that of
// Node 12, since it is preloaded into every Node that the program starts.
//
// It never has the inspector run JavaScript in a worker: if that meets the worker's end,
// Node crashes, or terminate() is lost. A worker that preloads it answers by itself.

/**
 * @typedef {object} Settings
 * @property {string} socket
 * @property {string} token
 * @property {number} interval Mean bytes between samples; 0 for no sampling.
 * @property {number} recorder Its pid.
 *
 * @typedef {object} Request
 * @property {number} id
 * @property {"usage" | "profile" | "track" | "gc" | "job" | "leave"} op
 * @property {number} [interval]
 * @property {object} [job] See job.cjs.
 *
 * @typedef {(error: {message: string} | null | undefined, result: any) => void} Callback
 *
 * @typedef {object} Thread
 * @property {number} id 0 for the main thread.
 * @property {(method: string, params: object, callback?: Callback) => void} post
 * @property {(callback: Callback) => void} measure
 */

const KEY = "memcensus";
/** How long the program waits for a recorder that takes nothing. The rest is then written as the event loop turns. */
const WRITE_TIMEOUT_MS = 10;
/** The same where the rest cannot be left for later: at exit, and under a busy event loop. */
const FINAL_WRITE_TIMEOUT_MS = 2000;
const RETRY_MS = 20;
/** The agent leaves when this many messages wait. */
const MAX_UNSENT = 4096;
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
 * The connection to the recorder. It writes at once, so that it works at exit and under
 * a busy event loop, and has nothing pending that would keep the program alive.
 */
class Link {
  /**
   * @param {Settings} settings
   * @param {(line: string) => void} hear
   * @param {() => void} fail
   */
  constructor({ socket, recorder }, hear, fail) {
    // The program may replace any of these later, as fake timers and mock file systems do.
    const { closeSync, openSync, readSync, writeSync } = require("node:fs");
    this.builtIn = { closeSync, openSync, readSync, writeSync, stringify: JSON.stringify, setTimeout: require("node:timers").setTimeout };
    /** @type {any} */
    this.socket = require("node:net").connect(socket).unref().on("error", fail).on("close", fail);
    this.recorder = recorder;
    this.fail = fail;
    this.hear = hear;
    this.fd = this.socket._handle.fd;
    this.nap = new Int32Array(new SharedArrayBuffer(4));
    this.input = Buffer.alloc(4096);
    this.unheard = "";
    /** @type {Buffer[]} */
    this.unsent = [];
    this.isWriting = false;
    this.isRetrying = false;
    this.waited = 0;
    this.socket.on("data", (/** @type {Buffer} */ bytes) => {
      this.unheard += bytes.toString("latin1");
      this.deliver();
    });
  }

  deliver() {
    const lines = this.unheard.split("\n");
    this.unheard = lines.pop() || "";
    for (const line of lines) this.hear(line);
  }

  /** @type {(message: object, isFinal: boolean) => void} */
  send(message, isFinal) {
    if (this.unsent.push(Buffer.from(`${this.builtIn.stringify(message)}\n`)) > MAX_UNSENT) return this.fail();
    this.flush(isFinal);
  }

  /** @param {boolean} isFinal */
  flush(isFinal) {
    // A worker's answer interrupts whatever runs, this function included.
    if (this.isWriting) return;
    this.isWriting = true;
    let isOpen = true;
    while (this.unsent.length > 0 && isOpen) {
      const written = this.writeSome(this.unsent[0]);
      isOpen = written >= 0;
      if (written > 0) {
        this.waited = 0;
        this.unsent[0] = this.unsent[0].subarray(written);
        if (this.unsent[0].length === 0) this.unsent.shift();
      } else if (this.waited < WRITE_TIMEOUT_MS || (isFinal && this.waited < FINAL_WRITE_TIMEOUT_MS && this.isRecorderAwake())) {
        this.waited++;
        Atomics.wait(this.nap, 0, 0, 1);
      } else break;
    }
    this.isWriting = false;
    if (!isOpen || (isFinal && this.unsent.length > 0)) this.fail();
    else if (this.unsent.length > 0 || this.unheard) this.retryLater();
  }

  /** It is taken to be where that cannot be seen, as from another pid namespace. */
  isRecorderAwake() {
    let fd = -1;
    try {
      // readFileSync would overwrite the result of a stat that the inspector has interrupted.
      fd = this.builtIn.openSync(`/proc/${this.recorder}/stat`, "r");
      const size = this.builtIn.readSync(fd, this.input, 0, this.input.length, null);
      return !/\) [Tt] [^)]*$/.test(this.input.toString("latin1", 0, size));
    } catch (_) {
      return true;
    } finally {
      if (fd >= 0) this.builtIn.closeSync(fd);
    }
  }

  retryLater() {
    if (this.isRetrying) return;
    this.isRetrying = true;
    const retry = () => {
      this.isRetrying = false;
      this.deliver();
      if (this.unsent.length > 0) this.flush(false);
    };
    this.builtIn.setTimeout(retry, RETRY_MS).unref();
  }

  /**
   * Returns how much was written, or -1 if the recorder is gone. Writing to a closed socket
   * would raise SIGPIPE, which Node cannot suppress, so it first reads to look for the end.
   * @param {Buffer} bytes
   */
  writeSome(bytes) {
    const unlessBusy = (/** @type {() => number} */ transfer) => {
      try {
        return this.socket.destroyed ? -1 : transfer() || -1;
      } catch (error) {
        return /** @type {NodeJS.ErrnoException} */ (error).code === "EAGAIN" ? 0 : -1;
      }
    };
    for (;;) {
      const size = unlessBusy(() => this.builtIn.readSync(this.fd, this.input, 0, this.input.length, null));
      if (size <= 0) return size || unlessBusy(() => this.builtIn.writeSync(this.fd, bytes));
      this.unheard += this.input.toString("latin1", 0, size);
    }
  }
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
    // Node warns of one listener too many, and that must not be ours. The last profile is then the latest.
    this.onNewListener = (/** @type {string | symbol} */ event) => {
      if (event === "exit" && process.listenerCount(event) === process.getMaxListeners()) process.removeListener(event, this.onExit);
    };
    // V8 has one sampler for each heap, and the program's own use comes first.
    this.samplerTaken = /(^| )--heap[-_]prof( |$)/.test(`${process.execArgv.join(" ")} ${process.env.NODE_OPTIONS}`);

    /** True while nothing may be left for later. */
    this.isFinal = false;
    const hear = this.guard((/** @type {string} */ line) => this.handle(JSON.parse(line)));
    this.link = new Link(settings, hear, () => this.leave());
    this.probe = startProbe();
    const { interval, samplerTaken } = this;
    this.send({ kind: "hello", token: settings.token, pid: process.pid, interval, samplerTaken });
  }

  run() {
    if (process.listenerCount("exit") !== process.getMaxListeners()) process.on("exit", this.onExit);
    process.on("newListener", this.onNewListener);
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
    if (this.active) this.link.send(message, this.isFinal);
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
  handle({ id, op, interval, job }) {
    if (op === "leave") return this.leave();
    const wasSampling = this.interval > 0 && !this.samplerTaken;
    const threads = op === "job" ? [this.main] : [...this.workers.values(), this.main];
    if (op === "track") this.interval = interval || 0;
    this.send({ kind: "asking", id, threads: threads.map((thread) => thread.id) });
    for (const thread of threads) {
      const answer = this.relay(id, thread);
      if (op === "usage") thread.measure(answer);
      else if (op === "gc") this.collectGarbage(thread, answer);
      else if (op === "job") answer(/** @type {any} */ (exports).run(job), {});
      else if (wasSampling) thread.post(op === "track" ? "HeapProfiler.stopSampling" : "HeapProfiler.getSamplingProfile", {}, answer);
      else answer(null, {});
      if (op === "track") this.startSampling(thread);
    }
  }

  exit() {
    this.isFinal = true;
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
      process.removeListener("newListener", this.onNewListener);
      this.link.socket.destroy();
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
    const handle = agent.guard((/** @type {Request} */ request) => {
      agent.isFinal = true;
      agent.handle(request);
      agent.isFinal = false;
    });
    Object.defineProperty(process, Symbol.for(KEY), { value: handle, configurable: true });
    agent.run();
  })();
}

exports.start = start;

/** Takes out of NODE_OPTIONS what the heap shim has put there, so that neither the program nor its children see it. */
function restoreOptions() {
  const ours = `--require=${(process.env.MEMCENSUS_NODE || "").split(":")[0]}`;
  const options = process.env.NODE_OPTIONS || "";
  if (options === ours) delete process.env.NODE_OPTIONS;
  else if (options.startsWith(`${ours} `)) process.env.NODE_OPTIONS = options.slice(ours.length + 1);
}

try {
  // Loaded through the inspector, it has no file and waits to be started.
  if (__filename && process.env.MEMCENSUS_NODE) {
    restoreOptions();
    delete require.cache[__filename];
    const { threadId } = require("node:worker_threads");
    const [, socket, token, interval, recorder] = process.env.MEMCENSUS_NODE.split(":");
    if (threadId === 0) start({ socket, token, interval: Number(interval), recorder: Number(recorder) });
    else serveInWorker(threadId);
  }
} catch (_) {
  // The recording is over, or this Node has no inspector. The program runs as it would.
}
