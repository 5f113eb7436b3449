// Package wellknown declares the runtimes and browsers that files describe without saying how they
// are to be read: the files of other tools, and recordings from before declarations were stored.
// The readers of such files infer the declarations here, so that nothing above them has to. The
// live sources of the same runtimes use the same declarations.
package wellknown

import "github.com/memcensus/memcensus/internal/model"

// The names of the heaps.
const (
	Go     = "go"
	Java   = "java"
	NIO    = "nio"
	V8     = "v8"
	Node   = "node"
	Python = "python"
)

// Heaps holds the declarations that any dump without its own is given.
var Heaps = model.Heaps{GoHeap, JavaHeap, NIOHeap, V8Heap, NodeHeap, PythonHeap}

// GoHeap declares the memory classes of the Go runtime.
var GoHeap = model.Heap{
	Name: Go, Title: "Go", Objects: []string{"heap"}, Usage: model.UsageNative, Colour: 3,
	Collected: true, Reserves: true,
	Parts: []model.Part{
		{Path: "free", Role: model.RoleFree},
		{Path: "unused", Role: model.RoleFree},
		{Path: "released", Role: model.RoleFree},
		{Path: "metadata", Role: model.RoleMetadata},
		{
			Path: "stacks", Usage: model.UsageStack,
			Advice: "its goroutines do not end, and net/http/pprof's goroutine profile shows where they wait",
		},
	},
	// The packages of the standard library. Java's packages start with "io." and "net." too, and go on with more dots.
	LibraryFrames: `(archive|bufio|bytes|cmp|compress|container|context|crypto|database|debug|embed|encoding|errors|` +
		`expvar|flag|fmt|go|hash|html|image|index|internal|iter|log|maps|math|mime|os|path|reflect|regexp|runtime|` +
		`slices|sort|strconv|strings|sync|syscall|text|time|unicode|unique|vendor|weak)[./]|` +
		`(io|net)(/[a-z/]+)?\.(\(|[A-Z]|\w+(\.\w+|\.func.*|\[.*)?$)`,
	ProfileAdvice: `build it with import _ "net/http/pprof" to see the call stacks`,
}

// JavaHeap declares the memory of HotSpot, and that of Android's runtime.
var JavaHeap = model.Heap{
	Name: Java, Title: "the JVM", Objects: []string{"heap"}, Usage: model.UsageManaged, Colour: 5,
	Collected: true, JIT: true, StaleCounters: true, Reserves: true,
	Parts: []model.Part{
		{Path: "free-heap", Role: model.RoleFree},
		{Path: "heap/eden", Role: model.RoleYoung},
		{Path: "heap/survivor", Role: model.RoleYoung},
		{Path: "heap/young", Role: model.RoleYoung},
		{Path: "gc-tables", Role: model.RoleMetadata},
		{Path: "code", Role: model.RoleMetadata, Usage: model.UsageCode},
		{Path: "class-archive", Usage: model.UsageCode},
	},
	Segments:      []string{"java_heap", "java_heap.hugetlb"}, // ZGC's
	TrimAdvice:    "`jcmd PID System.trim_native_heap` does one, and -XX:TrimNativeHeapInterval repeats it",
	LibraryFrames: `(java|jdk|sun)\.`,
	RuntimeFrames: `(Unsafe|JVM)_|os::`,
}

// NIOHeap declares the direct buffers of a JVM, whose memory is freed once they are collected.
var NIOHeap = model.Heap{
	Name: NIO, Title: "the JVM", Parent: model.CategoryMalloc, Objects: []string{"direct-buffers"},
	Collected: true, JIT: true, Usage: model.UsageNative,
	Parts: []model.Part{{Path: "direct-buffers", Advice: "`memcensus heap PID` shows what holds the DirectByteBuffers"}},
}

// V8Heap declares the heaps of V8's main thread and workers, in Node and in Chromium.
var V8Heap = model.Heap{
	Name: V8, Title: "V8", Objects: []string{"heap", "workers"}, Usage: model.UsageNative, Colour: 7,
	Collected: true, Reserves: true, JIT: true, RowDepth: 4,
	TrimAdvice: "JavaScript cannot ask for one, but jemalloc in LD_PRELOAD returns such pages by itself",
	Parts: []model.Part{
		{Path: "**/free", Role: model.RoleFree},
		{Path: "**/new_space", Role: model.RoleYoung},
		{Path: "**/new_large_object_space", Role: model.RoleYoung},
		{Path: "**/code_space", Role: model.RoleMetadata},
		{Path: "code", Role: model.RoleMetadata},
		{Path: "malloced", Role: model.RoleMetadata},
		// A space's size is that of its objects, while a whole heap includes its free part.
		{Path: "heap/*", Role: model.RoleLive},
		{Path: "heap", Role: model.RolePages},
		{Path: "workers/*/*", Role: model.RoleLive},
		{Path: "workers", Role: model.RolePages},
	},
	RuntimeFrames: `v8::|Builtins_`,
	ClosureFrames: `\(anonymous|from$`,
}

// NodeHeap declares what Node's JavaScript objects hold outside V8's heap, until they are collected.
var NodeHeap = model.Heap{
	Name: Node, Title: "Node", Parent: model.CategoryMalloc, Objects: []string{"array-buffers"},
	Collected: true, JIT: true, Usage: model.UsageNative,
	Parts: []model.Part{
		{Path: "array-buffers", Advice: "`memcensus heap PID` shows what holds the Buffers"},
		{Path: "external", Role: model.RoleExternal},
	},
	RuntimeFrames: `node::`,
}

// PythonHeap declares the objects of CPython by type, and the counters of its cycle collector.
var PythonHeap = model.Heap{
	Name: Python, Title: "Python", Objects: []string{"heap"}, Usage: model.UsageManaged, Colour: 6,
	SpillsToMalloc: true,
	Parts: []model.Part{
		{Path: "gc", Role: model.RoleCollector},
		{Path: "free", Role: model.RoleFree},
		{Path: "interpreter", Role: model.RoleMetadata},
	},
	TrimAdvice:    "ctypes.CDLL(None).malloc_trim(0) does one",
	LibraryFrames: `_?Py(Object|Mem)_\w*[aA]lloc`,
	ProfileAdvice: "record with --heap to see which lines of Python allocate it",
}

// ChromiumHeaps holds the declarations of a process that reports in model.DialectTotals.
var ChromiumHeaps = model.Heaps{
	V8Heap,
	{Name: "partition_alloc", Title: "PartitionAlloc", Usage: model.UsageNative},
	{Name: "blink_gc", Title: "Blink", Usage: model.UsageNative, RowDepth: 2},
	{Name: "blink_objects", Parent: "blink_gc"},
	// All of a browser's shared memory has one name, which depends on its version and brand.
	{Name: model.SharedMemoryRoot, Segments: []string{
		"shared-memory-region", "org.chromium.Chromium", "com.google.Chrome", "com.microsoft.Edge", "chromium",
	}},
}

// FirefoxHeaps holds the declarations of a process that reports in model.DialectKinds.
var FirefoxHeaps = model.Heaps{
	{Name: "explicit", Segments: []string{"mozilla-ipc"}, Parts: []model.Part{
		{Path: "heap-unclassified", Role: model.RoleUnclassified},
		{Path: "threads/stacks/*", Role: model.RoleStacks},
		{Path: "threads/overhead/kernel", Role: model.RoleElsewhere},
		{Path: "phc/fragmentation", Role: model.RoleElsewhere}, // it is in heap/committed/waste too
		{Path: "**/decoded-nonheap", Role: model.RoleShared},
		{Path: "js-non-window/shared-memory/*", Role: model.RoleShared},
		{Path: "preferences/shared-memory-map", Role: model.RoleShared},
		{Path: "layout/style-sheet-cache/shared", Role: model.RoleShared},
	}},
	// Of what the allocator has committed, only "allocated" is in explicit too.
	{Name: "heap", Parts: []model.Part{
		{Path: "committed/allocated", Role: model.RoleElsewhere},
		{Path: "committed/*", Role: model.RoleOverhead},
	}},
}
