// Package corpus records real programs, half of them with a planted leak, and says
// whether memcensus's findings are right about them.
package corpus

// Part is one half of the corpus. The split was made before the first recording.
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
	// and "heap" records with --heap.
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

// Cases is the whole corpus.
var Cases = []Case{
	{"c-errors", Tuning, "c", "errors", "^malloc", ""},
	{"c-mappings", Tuning, "c", "mappings lru heap", "", "map_attachment"},
	{"c-slow-sawtooth", Tuning, "c", "rare-errors batches heap", "^malloc", "report_error"},
	{"c-one-worker", HeldOut, "c", "workers errors batches", "^malloc", ""},
	{"c-frames", HeldOut, "c", "frames step", "^shared", ""},
	{"c-slow-after-cache", HeldOut, "c", "rare-errors lru heap", "^malloc", "report_error"},
	{"c-lru", Tuning, "c", "lru heap", "", ""},
	{"c-batches", Tuning, "c", "batches", "", ""},
	{"c-memo", HeldOut, "c", "memo workers", "", ""},
	{"c-step", HeldOut, "c", "step batches heap", "", ""},

	{"python-responses", Tuning, "python", "responses heap", "^malloc", "."},
	{"python-orders", Tuning, "python", "orders cycles", pythonHeap, ""},
	{"python-slow", Tuning, "python", "handlers", pythonHeap, ""},
	{"python-memo-by-request", HeldOut, "python", "memo-by-request", pythonHeap, ""},
	{"python-sawtooth", HeldOut, "python", "responses batches", "^malloc", ""},
	{"python-slow-step", HeldOut, "python", "orders step", pythonHeap, ""},
	{"python-cycles", Tuning, "python", "cycles", "", ""},
	{"python-memo", Tuning, "python", "memo", "", ""},
	{"python-lru", HeldOut, "python", "lru cycles heap", "", ""},
	{"python-batches", HeldOut, "python", "batches step", "", ""},

	{"go-responses", Tuning, "go", "responses garbage", "^go/heap", ""},
	{"go-slow", Tuning, "go", "orders", "^go/heap", ""},
	{"go-headers-ballast", Tuning, "go", "headers ballast garbage heap", "^go/heap", "keepHeader"},
	{"go-goroutines", HeldOut, "go", "goroutines", "^go/stacks", ""},
	{"go-headers", HeldOut, "go", "headers garbage heap", "^go/heap", "keepHeader"},
	{"go-responses-lru", HeldOut, "go", "responses lru garbage", "^go/heap", ""},
	{"go-ballast", Tuning, "go", "ballast", "", ""},
	{"go-lru", Tuning, "go", "lru garbage heap", "", ""},
	{"go-batches", HeldOut, "go", "batches", "", ""},
	{"go-step", HeldOut, "go", "step garbage heap", "", ""},

	{"java-sessions", Tuning, "java", "sessions garbage" + smallSerial, "^java/heap", ""},
	{"java-slow", Tuning, "java", "small-sessions garbage" + touchedG1, "^java/heap", ""},
	{"java-direct", Tuning, "java", "direct garbage" + smallParallel, "^(malloc|anonymous|java/(native|direct|other))", ""},
	{"java-listeners", HeldOut, "java", "listeners garbage" + smallG1, "^java/heap", ""},
	{"java-sessions-batches", HeldOut, "java", "sessions batches garbage" + smallParallel, "^java/heap", ""},
	{"java-slow-serial", HeldOut, "java", "small-sessions garbage" + smallSerial, "^java/heap", ""},
	{"java-default", Tuning, "java", "", "", ""},
	{"java-lru", Tuning, "java", "lru garbage" + smallSerial, "", ""},
	{"java-batches", HeldOut, "java", "batches garbage" + smallG1, "", ""},
	{"java-step", HeldOut, "java", "step garbage", "", ""},

	{"node-listeners", Tuning, "node", "listeners garbage", "^(v8|anonymous)", ""},
	{"node-uploads", Tuning, "node", "uploads", "^(malloc|v8/external)", ""},
	{"node-slow", Tuning, "node", "sessions garbage heap", "^v8", "openSession|numbers"},
	{"node-listeners-buffers", HeldOut, "node", "listeners buffers heap", "^v8", "subscribe|numbers"},
	{"node-sessions", HeldOut, "node", "sessions", "^(v8|anonymous)", ""},
	{"node-uploads-garbage", HeldOut, "node", "uploads garbage", "^(malloc|v8/external)", ""},
	{"node-garbage", Tuning, "node", "garbage buffers", "", ""},
	{"node-lru", Tuning, "node", "lru garbage heap", "", ""},
	{"node-batches", HeldOut, "node", "batches garbage", "", ""},
	{"node-step", HeldOut, "node", "step heap", "", ""},

	{"redis", Tuning, "redis", "", "", ""},
	{"postgres", Tuning, "postgres", "", "", ""},
	{"sort", Tuning, "sort", "", "", ""},
	{"xz", Tuning, "xz", "", "", ""},
	{"nginx", HeldOut, "nginx", "", "", ""},
	{"sqlite", HeldOut, "sqlite", "heap", "", ""},
	{"http-server", HeldOut, "http.server", "", "", ""},
	{"sed", HeldOut, "sed", "", "", ""},
	{"perl", HeldOut, "perl", "", "", ""},
	{"redis-expiry", HeldOut, "redis", "expiry", "", ""},
}
