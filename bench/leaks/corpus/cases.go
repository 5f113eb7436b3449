// Package corpus records real programs, half of them with a planted leak, and says
// whether memcensus's findings are right about them.
package corpus

// Case is one program to record.
type Case struct {
	Name string
	// Program is a source file in testdata, or one of Debian's programs.
	Program string
	// Words are the service's traits. Those with a dash in front go to its runtime,
	// and "heap" records with --heap.
	Words string
	// Seconds, unless 0, is how long it runs.
	Seconds int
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

// A leak in Python lies among its types, whether the objects are small or large.
const pythonHeap = "^python/heap"

// Direct buffers lie outside the Java heap.
const javaNative = "^(malloc|anonymous|java/(native|direct|other))"

// Tuning is the part of the corpus that the detector was developed on.
var Tuning = []Case{
	{Name: "c-errors", Program: "service.c", Words: "errors", Path: "^malloc"},
	{Name: "c-mappings", Program: "service.c", Words: "mappings lru heap", Frame: "map_attachment"},
	{Name: "c-slow-sawtooth", Program: "service.c", Words: "rare-errors batches heap", Path: "^malloc", Frame: "report_error"},
	{Name: "c-one-worker", Program: "service.c", Words: "workers errors batches", Path: "^malloc"},
	{Name: "c-frames", Program: "service.c", Words: "frames step", Path: "^shared"},
	{Name: "c-slow-after-cache", Program: "service.c", Words: "rare-errors lru heap", Path: "^malloc", Frame: "report_error"},
	{Name: "c-lru", Program: "service.c", Words: "lru heap"},
	{Name: "c-batches", Program: "service.c", Words: "batches"},
	{Name: "c-memo", Program: "service.c", Words: "memo workers"},
	{Name: "c-step", Program: "service.c", Words: "step batches heap"},

	{Name: "python-responses", Program: "service.py", Words: "responses heap", Path: pythonHeap, Frame: "."},
	{Name: "python-orders", Program: "service.py", Words: "orders cycles", Path: pythonHeap},
	{Name: "python-slow", Program: "service.py", Words: "handlers", Path: pythonHeap},
	{Name: "python-memo-by-request", Program: "service.py", Words: "memo-by-request", Path: pythonHeap},
	{Name: "python-sawtooth", Program: "service.py", Words: "responses batches", Path: pythonHeap},
	{Name: "python-slow-step", Program: "service.py", Words: "orders step", Path: pythonHeap},
	{Name: "python-cycles", Program: "service.py", Words: "cycles"},
	{Name: "python-memo", Program: "service.py", Words: "memo"},
	{Name: "python-lru", Program: "service.py", Words: "lru cycles heap"},
	{Name: "python-batches", Program: "service.py", Words: "batches step"},

	{Name: "go-responses", Program: "service/main.go", Words: "responses garbage", Path: "^go/heap"},
	{Name: "go-slow", Program: "service/main.go", Words: "orders", Path: "^go/heap"},
	{Name: "go-headers-ballast", Program: "service/main.go", Words: "headers ballast garbage heap", Path: "^go/heap", Frame: "keepHeader"},
	{Name: "go-goroutines", Program: "service/main.go", Words: "goroutines", Path: "^go/stacks"},
	{Name: "go-headers", Program: "service/main.go", Words: "headers garbage heap", Path: "^go/heap", Frame: "keepHeader"},
	{Name: "go-responses-lru", Program: "service/main.go", Words: "responses lru garbage", Path: "^go/heap"},
	{Name: "go-ballast", Program: "service/main.go", Words: "ballast"},
	{Name: "go-lru", Program: "service/main.go", Words: "lru garbage heap"},
	{Name: "go-batches", Program: "service/main.go", Words: "batches"},
	{Name: "go-step", Program: "service/main.go", Words: "step garbage heap"},

	{Name: "java-sessions", Program: "Service.java", Words: "sessions garbage" + smallSerial, Path: "^java/heap"},
	{Name: "java-slow", Program: "Service.java", Words: "small-sessions garbage" + touchedG1, Path: "^java/heap"},
	{Name: "java-direct", Program: "Service.java", Words: "direct garbage" + smallParallel, Path: javaNative},
	{Name: "java-listeners", Program: "Service.java", Words: "listeners garbage" + smallG1, Path: "^java/heap"},
	{Name: "java-sessions-batches", Program: "Service.java", Words: "sessions batches garbage" + smallParallel, Path: "^java/heap"},
	{Name: "java-slow-serial", Program: "Service.java", Words: "small-sessions garbage" + smallSerial, Path: "^java/heap"},
	{Name: "java-default", Program: "Service.java"},
	{Name: "java-lru", Program: "Service.java", Words: "lru garbage" + smallSerial},
	{Name: "java-batches", Program: "Service.java", Words: "batches garbage" + smallG1},
	{Name: "java-step", Program: "Service.java", Words: "step garbage"},

	{Name: "node-listeners", Program: "service.mjs", Words: "listeners garbage", Path: "^(v8|anonymous)"},
	{Name: "node-uploads", Program: "service.mjs", Words: "uploads", Path: "^(malloc|v8/external)"},
	{Name: "node-slow", Program: "service.mjs", Words: "sessions garbage heap", Path: "^v8", Frame: "openSession|numbers"},
	{Name: "node-listeners-buffers", Program: "service.mjs", Words: "listeners buffers heap", Path: "^v8", Frame: "subscribe|numbers"},
	{Name: "node-sessions", Program: "service.mjs", Words: "sessions", Path: "^(v8|anonymous)"},
	{Name: "node-uploads-garbage", Program: "service.mjs", Words: "uploads garbage", Path: "^(malloc|v8/external)"},
	{Name: "node-garbage", Program: "service.mjs", Words: "garbage buffers"},
	{Name: "node-lru", Program: "service.mjs", Words: "lru garbage heap"},
	{Name: "node-batches", Program: "service.mjs", Words: "batches garbage"},
	{Name: "node-step", Program: "service.mjs", Words: "step heap"},

	{Name: "redis", Program: "redis"},
	{Name: "postgres", Program: "postgres"},
	{Name: "sort", Program: "sort"},
	{Name: "xz", Program: "xz"},
	{Name: "nginx", Program: "nginx"},
	{Name: "sqlite", Program: "sqlite", Words: "heap"},
	{Name: "http-server", Program: "http.server"},
	{Name: "sed", Program: "sed"},
	{Name: "perl", Program: "perl"},
	{Name: "redis-expiry", Program: "redis", Words: "expiry"},

	{Name: "c-errors-memo", Program: "service.c", Words: "errors memo heap", Path: "^malloc", Frame: "report_error"},
	{Name: "c-slow-worker", Program: "service.c", Words: "workers rare-errors batches", Path: "^malloc"},
	{Name: "c-mappings-step", Program: "service.c", Words: "mappings step batches heap", Frame: "map_attachment"},
	{Name: "c-frames-cache", Program: "service.c", Words: "frames lru", Path: "^shared"},
	{Name: "c-cache-batches", Program: "service.c", Words: "lru batches workers"},
	{Name: "c-memo-step", Program: "service.c", Words: "memo step heap"},

	{Name: "python-slow-sawtooth", Program: "service.py", Words: "orders batches", Path: pythonHeap},
	{Name: "python-slow-cache", Program: "service.py", Words: "handlers lru", Path: pythonHeap},
	{Name: "python-responses-step", Program: "service.py", Words: "responses step cycles heap", Path: pythonHeap, Frame: "."},
	{Name: "python-requests-cycles", Program: "service.py", Words: "memo-by-request cycles", Path: pythonHeap},
	{Name: "python-memo-batches", Program: "service.py", Words: "memo batches"},
	{Name: "python-cache-step", Program: "service.py", Words: "lru step heap"},

	{Name: "go-slow-garbage", Program: "service/main.go", Words: "orders garbage", Path: "^go/heap"},
	{Name: "go-headers-step", Program: "service/main.go", Words: "headers step garbage heap", Path: "^go/heap", Frame: "keepHeader"},
	{Name: "go-responses-batches", Program: "service/main.go", Words: "responses batches", Path: "^go/heap"},
	{Name: "go-goroutines-cache", Program: "service/main.go", Words: "goroutines lru garbage", Path: "^go/stacks"},
	{Name: "go-cache-batches", Program: "service/main.go", Words: "lru batches heap"},
	{Name: "go-ballast-step", Program: "service/main.go", Words: "ballast step garbage"},

	{Name: "java-slow-parallel", Program: "Service.java", Words: "small-sessions garbage" + smallParallel, Path: "^java/heap"},
	{Name: "java-listeners-cache", Program: "Service.java", Words: "listeners lru garbage" + smallSerial, Path: "^java/heap"},
	{Name: "java-sessions-step", Program: "Service.java", Words: "sessions step garbage heap", Path: "^java/heap", Frame: "openSession"},
	{Name: "java-direct-batches", Program: "Service.java", Words: "direct batches garbage" + smallG1, Path: javaNative},
	{Name: "java-cache-parallel", Program: "Service.java", Words: "lru garbage" + smallParallel},
	{Name: "java-batches-step", Program: "Service.java", Words: "batches step heap"},

	{Name: "node-slow-batches", Program: "service.mjs", Words: "sessions batches heap", Path: "^v8", Frame: "openSession|numbers"},
	{Name: "node-listeners-cache", Program: "service.mjs", Words: "listeners lru garbage heap", Path: "^v8", Frame: "subscribe|numbers"},
	{Name: "node-uploads-step", Program: "service.mjs", Words: "uploads step", Path: "^(malloc|v8/external)"},
	{Name: "node-listeners-batches", Program: "service.mjs", Words: "listeners batches", Path: "^(v8|anonymous)"},
	{Name: "node-cache-buffers", Program: "service.mjs", Words: "lru buffers"},
	{Name: "node-batches-step", Program: "service.mjs", Words: "batches step garbage heap"},

	{Name: "redis-lfu", Program: "redis", Words: "lfu"},
	{Name: "postgres-reads", Program: "postgres", Words: "reads"},
	{Name: "nginx-busy", Program: "nginx", Words: "busy heap"},
	{Name: "sqlite-index", Program: "sqlite", Words: "index"},
	{Name: "http-server-busy", Program: "http.server", Words: "busy heap"},
	{Name: "sort-unique", Program: "sort", Words: "unique heap"},
	{Name: "perl-window", Program: "perl", Words: "window"},
	{Name: "tail", Program: "tail"},

	{Name: "c-leak-steady", Program: "reported/service.c", Words: "leak-steady", Seconds: 22, Path: "^(malloc|stacks|anonymous)"},
	{Name: "c-leak-rare", Program: "reported/service.c", Words: "leak-rare", Seconds: 22, Path: "^(malloc|stacks|anonymous)"},
	{Name: "c-leak-burst", Program: "reported/service.c", Words: "leak-burst", Seconds: 22, Path: "^(malloc|stacks|anonymous)"},
	{Name: "c-leak-thread", Program: "reported/service.c", Words: "leak-thread", Seconds: 22, Path: "^(malloc|stacks|anonymous)"},
	{Name: "c-leak-fast", Program: "reported/service.c", Words: "leak-fast", Seconds: 22, Path: "^(malloc|stacks|anonymous)"},
	{Name: "c-ok-pool", Program: "reported/service.c", Words: "ok-pool", Seconds: 22},
	{Name: "c-ok-batch", Program: "reported/service.c", Words: "ok-batch", Seconds: 22},
	{Name: "c-ok-flat", Program: "reported/service.c", Words: "ok-flat", Seconds: 22},

	{Name: "python-leak-list", Program: "reported/service.py", Words: "leak-list", Seconds: 22, Path: pythonHeap},
	{Name: "python-leak-dict", Program: "reported/service.py", Words: "leak-dict", Seconds: 22, Path: pythonHeap},
	{Name: "python-ok-lru", Program: "reported/service.py", Words: "ok-lru", Seconds: 22},
	{Name: "python-ok-deque", Program: "reported/service.py", Words: "ok-deque", Seconds: 22},
	{Name: "python-ok-flat", Program: "reported/service.py", Words: "ok-flat", Seconds: 22},

	{Name: "go-leak-slice", Program: "reported/service.go", Words: "leak-slice", Seconds: 22, Path: "^go/"},
	{Name: "go-leak-bigheap", Program: "reported/service.go", Words: "leak-bigheap", Seconds: 22, Path: "^go/"},
	{Name: "go-leak-goroutine", Program: "reported/service.go", Words: "leak-goroutine", Seconds: 22, Path: "^go/"},
	{Name: "go-ok-lru", Program: "reported/service.go", Words: "ok-lru", Seconds: 22},
	{Name: "go-ok-bigheap", Program: "reported/service.go", Words: "ok-bigheap", Seconds: 22},
	{Name: "go-ok-flat", Program: "reported/service.go", Words: "ok-flat", Seconds: 22},

	{Name: "java-leak-list", Program: "reported/J.java", Words: "leak-list", Seconds: 22, Path: "^(java|malloc)"},
	{Name: "java-leak-direct", Program: "reported/J.java", Words: "leak-direct", Seconds: 22, Path: "^(java|malloc)"},
	{Name: "java-ok-lru", Program: "reported/J.java", Words: "ok-lru", Seconds: 22},
	{Name: "java-ok-direct", Program: "reported/J.java", Words: "ok-direct", Seconds: 22},
	{Name: "java-ok-flat", Program: "reported/J.java", Words: "ok-flat", Seconds: 22},

	{Name: "node-leak-array", Program: "reported/service.js", Words: "leak-array", Seconds: 22, Path: "^(v8|malloc)"},
	{Name: "node-leak-fast", Program: "reported/service.js", Words: "leak-fast", Seconds: 22, Path: "^(v8|malloc)"},
	{Name: "node-leak-buffer", Program: "reported/service.js", Words: "leak-buffer", Seconds: 22, Path: "^(v8|malloc)"},
	{Name: "node-ok-lru", Program: "reported/service.js", Words: "ok-lru", Seconds: 22},
	{Name: "node-ok-buffer", Program: "reported/service.js", Words: "ok-buffer", Seconds: 22},
	{Name: "node-ok-flat", Program: "reported/service.js", Words: "ok-flat", Seconds: 22},
}
