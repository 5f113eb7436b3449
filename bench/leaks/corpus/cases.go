// Package corpus records real programs, half of them with a planted leak, and says
// whether memcensus's findings are right about them.
package corpus

// Part is a part of the corpus. The held-out cases were written before the last tuning,
// and recorded after it. A case that is used for tuning moves to the other part for good.
type Part string

// The thresholds may be tuned on the first part, and are reported on the second.
const (
	Tuning  Part = "tuning"
	HeldOut Part = "held-out"
)

// Case is one program to record.
type Case struct {
	Name string
	Part Part
	// Program is a language of the service in testdata, or one of Debian's programs.
	Program string
	// Words are the service's traits. Those with a dash in front go to its runtime,
	// "heap" records with --heap, and "collect" runs `ctl gc` now and then.
	Words string
	// Path and Frame are patterns for the row, and for a frame of the stack, in which
	// the leak must be placed. A healthy program has neither.
	Path, Frame string
}

// Leaks reports whether a leak was planted.
func (c Case) Leaks() bool { return c.Path != "" || c.Frame != "" }

// The JVMs have small young generations, so that they collect a few times in a short
// recording. Those with no flags are as their makers size them for this machine.
const (
	smallSerial   = " -XX:+UseSerialGC -Xmx128m -Xmn16m"
	smallParallel = " -XX:+UseParallelGC -Xmx128m -Xmn24m"
	smallG1       = " -XX:+UseG1GC -Xmx96m -Xmn20m"
	touchedG1     = smallG1 + " -Xms96m -XX:+AlwaysPreTouch"
)

// Python's own allocator maps its arenas, and leaves large objects to malloc.
const pythonHeap = "^(malloc|anonymous)"

// Direct buffers lie outside the Java heap.
const javaNative = "^(malloc|anonymous|java/(native|direct|other))"

// Cases is the whole corpus.
var Cases = []Case{
	{"c-errors", Tuning, "c", "errors", "^malloc", ""},
	{"c-mappings", Tuning, "c", "mappings lru heap", "", "map_attachment"},
	{"c-slow-sawtooth", Tuning, "c", "rare-errors batches heap", "^malloc", "report_error"},
	{"c-one-worker", Tuning, "c", "workers errors batches", "^malloc", ""},
	{"c-frames", Tuning, "c", "frames step", "^shared", ""},
	{"c-slow-after-cache", Tuning, "c", "rare-errors lru heap", "^malloc", "report_error"},
	{"c-lru", Tuning, "c", "lru heap", "", ""},
	{"c-batches", Tuning, "c", "batches", "", ""},
	{"c-memo", Tuning, "c", "memo workers", "", ""},
	{"c-step", Tuning, "c", "step batches heap", "", ""},

	{"python-responses", Tuning, "python", "responses heap", "^malloc", "."},
	{"python-orders", Tuning, "python", "orders cycles", pythonHeap, ""},
	{"python-slow", Tuning, "python", "handlers", pythonHeap, ""},
	{"python-memo-by-request", Tuning, "python", "memo-by-request", pythonHeap, ""},
	{"python-sawtooth", Tuning, "python", "responses batches", "^malloc", ""},
	{"python-slow-step", Tuning, "python", "orders step", pythonHeap, ""},
	{"python-cycles", Tuning, "python", "cycles", "", ""},
	{"python-memo", Tuning, "python", "memo", "", ""},
	{"python-lru", Tuning, "python", "lru cycles heap", "", ""},
	{"python-batches", Tuning, "python", "batches step", "", ""},

	{"go-responses", Tuning, "go", "responses garbage", "^go/heap", ""},
	{"go-slow", Tuning, "go", "orders", "^go/heap", ""},
	{"go-headers-ballast", Tuning, "go", "headers ballast garbage heap", "^go/heap", "keepHeader"},
	{"go-goroutines", Tuning, "go", "goroutines", "^go/stacks", ""},
	{"go-headers", Tuning, "go", "headers garbage heap", "^go/heap", "keepHeader"},
	{"go-responses-lru", Tuning, "go", "responses lru garbage", "^go/heap", ""},
	{"go-ballast", Tuning, "go", "ballast", "", ""},
	{"go-lru", Tuning, "go", "lru garbage heap", "", ""},
	{"go-batches", Tuning, "go", "batches", "", ""},
	{"go-step", Tuning, "go", "step garbage heap", "", ""},

	{"java-sessions", Tuning, "java", "sessions garbage collect" + smallSerial, "^java/heap", ""},
	{"java-slow", Tuning, "java", "small-sessions garbage collect" + touchedG1, "^java/heap", ""},
	{"java-direct", Tuning, "java", "direct garbage collect" + smallParallel, javaNative, ""},
	{"java-listeners", Tuning, "java", "listeners garbage collect" + smallG1, "^java/heap", ""},
	{"java-sessions-batches", Tuning, "java", "sessions batches garbage collect" + smallParallel, "^java/heap", ""},
	{"java-slow-serial", Tuning, "java", "small-sessions garbage collect" + smallSerial, "^java/heap", ""},
	{"java-default", Tuning, "java", "", "", ""},
	{"java-lru", Tuning, "java", "lru garbage collect" + smallSerial, "", ""},
	{"java-batches", Tuning, "java", "batches garbage collect" + smallG1, "", ""},
	{"java-step", Tuning, "java", "step garbage collect", "", ""},

	{"node-listeners", Tuning, "node", "listeners garbage collect", "^(v8|anonymous)", ""},
	{"node-uploads", Tuning, "node", "uploads", "^(malloc|v8/external)", ""},
	{"node-slow", Tuning, "node", "sessions garbage heap", "^v8", "openSession|numbers"},
	{"node-listeners-buffers", Tuning, "node", "listeners buffers heap", "^v8", "subscribe|numbers"},
	{"node-sessions", Tuning, "node", "sessions collect", "^(v8|anonymous)", ""},
	{"node-uploads-garbage", Tuning, "node", "uploads garbage", "^(malloc|v8/external)", ""},
	{"node-garbage", Tuning, "node", "garbage buffers", "", ""},
	{"node-lru", Tuning, "node", "lru garbage heap", "", ""},
	{"node-batches", Tuning, "node", "batches garbage collect", "", ""},
	{"node-step", Tuning, "node", "step heap", "", ""},

	{"redis", Tuning, "redis", "", "", ""},
	{"postgres", Tuning, "postgres", "", "", ""},
	{"sort", Tuning, "sort", "", "", ""},
	{"xz", Tuning, "xz", "", "", ""},
	{"nginx", Tuning, "nginx", "", "", ""},
	{"sqlite", Tuning, "sqlite", "heap", "", ""},
	{"http-server", Tuning, "http.server", "", "", ""},
	{"sed", Tuning, "sed", "", "", ""},
	{"perl", Tuning, "perl", "", "", ""},
	{"redis-expiry", Tuning, "redis", "expiry", "", ""},

	{"c-errors-memo", HeldOut, "c", "errors memo heap", "^malloc", "report_error"},
	{"c-slow-worker", HeldOut, "c", "workers rare-errors batches", "^malloc", ""},
	{"c-mappings-step", HeldOut, "c", "mappings step batches heap", "", "map_attachment"},
	{"c-frames-cache", HeldOut, "c", "frames lru", "^shared", ""},
	{"c-cache-batches", HeldOut, "c", "lru batches workers", "", ""},
	{"c-memo-step", HeldOut, "c", "memo step heap", "", ""},

	{"python-slow-sawtooth", HeldOut, "python", "orders batches", pythonHeap, ""},
	{"python-slow-cache", HeldOut, "python", "handlers lru", pythonHeap, ""},
	{"python-responses-step", HeldOut, "python", "responses step cycles heap", "^malloc", "."},
	{"python-requests-cycles", HeldOut, "python", "memo-by-request cycles", pythonHeap, ""},
	{"python-memo-batches", HeldOut, "python", "memo batches", "", ""},
	{"python-cache-step", HeldOut, "python", "lru step heap", "", ""},

	{"go-slow-garbage", HeldOut, "go", "orders garbage", "^go/heap", ""},
	{"go-headers-step", HeldOut, "go", "headers step garbage heap", "^go/heap", "keepHeader"},
	{"go-responses-batches", HeldOut, "go", "responses batches", "^go/heap", ""},
	{"go-goroutines-cache", HeldOut, "go", "goroutines lru garbage", "^go/stacks", ""},
	{"go-cache-batches", HeldOut, "go", "lru batches heap", "", ""},
	{"go-ballast-step", HeldOut, "go", "ballast step garbage", "", ""},

	{"java-slow-parallel", HeldOut, "java", "small-sessions garbage collect" + smallParallel, "^java/heap", ""},
	{"java-listeners-cache", HeldOut, "java", "listeners lru garbage collect" + smallSerial, "^java/heap", ""},
	{"java-sessions-step", HeldOut, "java", "sessions step garbage collect heap", "^java/heap", "openSession"},
	{"java-direct-batches", HeldOut, "java", "direct batches garbage collect" + smallG1, javaNative, ""},
	{"java-cache-parallel", HeldOut, "java", "lru garbage collect" + smallParallel, "", ""},
	{"java-batches-step", HeldOut, "java", "batches step collect heap", "", ""},

	{"node-slow-batches", HeldOut, "node", "sessions batches heap", "^v8", "openSession|numbers"},
	{"node-listeners-cache", HeldOut, "node", "listeners lru garbage heap", "^v8", "subscribe|numbers"},
	{"node-uploads-step", HeldOut, "node", "uploads step", "^(malloc|v8/external)", ""},
	{"node-listeners-batches", HeldOut, "node", "listeners batches collect", "^(v8|anonymous)", ""},
	{"node-cache-buffers", HeldOut, "node", "lru buffers collect", "", ""},
	{"node-batches-step", HeldOut, "node", "batches step garbage heap", "", ""},

	{"redis-lfu", HeldOut, "redis", "lfu", "", ""},
	{"postgres-reads", HeldOut, "postgres", "reads", "", ""},
	{"nginx-busy", HeldOut, "nginx", "busy heap", "", ""},
	{"sqlite-index", HeldOut, "sqlite", "index", "", ""},
	{"http-server-busy", HeldOut, "http.server", "busy heap", "", ""},
	{"sort-unique", HeldOut, "sort", "unique heap", "", ""},
	{"perl-window", HeldOut, "perl", "window", "", ""},
	{"tail", HeldOut, "tail", "", "", ""},
}
