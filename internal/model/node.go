package model

import "strings"

// Report holds the nodes, profiles and other data that sources and providers gave for one process in one dump.
type Report struct {
	Nodes    []Node
	Edges    []Edge
	Profiles []Profile
	Devices  []DeviceMemory
	// SizeClasses divide MallocLive by the size of its blocks.
	SizeClasses []SizeClass
	// Owners divide the anonymous memory that no node claims.
	Owners []Owner
	// Dialect says how Nodes are to be read.
	Dialect Dialect
	// Heaps holds the declarations for this process alone, such as an SDK client's. They go before the dump's.
	Heaps Heaps
	// Usage is set where the platform has its own way to fill the usage table. It replaces the ledger's there.
	Usage []UsagePart
	// Problems lists the sources and providers that did not answer, or whose answer was rejected.
	Problems []Problem
}

// Problem is a message about something that a Report lacks.
type Problem struct {
	Source string // "client", "malloc", …
	Text   string // the cause and, where there is one, the fix
	// Informational marks a limit that was chosen, by a flag or a build, and for which nobody counts as missing.
	Informational bool
	// Paused marks the problem that says that allocation tracking was off at the time.
	Paused bool
}

// IsGap reports whether the problem means that something is missing which was asked for.
func (p Problem) IsGap() bool { return !p.Informational }

// PausedProblem returns the problem with which a heap profiler says that tracking is off.
func PausedProblem(source string) Problem {
	const text = "allocation tracking is off; `memcensus ctl track start` turns it on"
	return Problem{Source: source, Text: text, Informational: true, Paused: true}
}

// HeapProfilerSource is the Source of the problems of the profiler that --heap turns on.
const HeapProfilerSource = CategoryMalloc

// Paths with a meaning of their own.
const (
	// GlobalRoot holds the nodes that belong to no process. All mentions of one
	// such path are the same node.
	GlobalRoot = "global"
	// SharedMemoryRoot holds a process's view of each segment that it maps.
	SharedMemoryRoot = "shared_memory"
	// TracingRoot holds what observing costs inside the process. Its
	// "resident_size" entry is discounted from the process's share.
	TracingRoot = "tracing"
)

// TracingHome owns TracingRoot where that is not from malloc.
const TracingHome = CategoryAnonymous + "/__tracing"

// RestEntry marks a node without a size whose path names the anonymous memory that
// nobody claims. Its text says what that memory is.
const RestEntry = "rest"

// Units of a size or an entry. Providers may use others.
const (
	UnitBytes   = "bytes"
	UnitObjects = "objects"
	UnitCount   = "count"
	// UnitCumulative counts what has happened so far, and never falls.
	UnitCumulative = "cumulative-count"
	// UnitPercent has 1234 for 12.34%.
	UnitPercent = "hundredths-of-percent"
)

// Kind says where a node's bytes lie, for providers that tell.
type Kind string

// The kinds of node.
const (
	KindHeap    Kind = "heap" // allocated with malloc
	KindNonHeap Kind = "nonheap"
	KindOther   Kind = "other"
)

// Node is a named amount that a provider claims.
type Node struct {
	// ID is what edges refer to. Live sources use NodeID(Path); an imported
	// file keeps its own.
	ID   uint64
	Path string // elements joined by "/"
	Size Amount // "no size" is not zero
	// Weak nodes vanish unless some process declares them strong.
	Weak    bool
	Entries []Entry
	// Ranges are the addresses of its bytes, if the provider knows them.
	Ranges []Range
	// Segment is the shared-memory object that holds its bytes, if any.
	Segment FileID
	// PrivateElements has bit i set if element i of Path must not survive
	// anonymizing.
	PrivateElements uint64

	// Kind marks a leaf of a plain tree, such as Firefox's. Such a tree has no
	// edges; its inner nodes are sums, and negative sizes are kept.
	Kind Kind
	// View marks a leaf of a plain tree that measures again what other trees cover,
	// or measures something else than memory. It has no effective size.
	View bool
	// Unit is that of a view's Size. Empty means bytes.
	Unit        string
	Description string
}

// NewNode returns the node of a live source at path.
func NewNode(path string, size Amount, entries ...Entry) Node {
	return Node{ID: NodeID(path), Path: path, Size: size, Entries: entries}
}

// NodeID returns the id of the node at path: its 64-bit FNV-1a hash.
func NodeID(path string) uint64 {
	hash := uint64(14695981039346656037)
	for i := range len(path) {
		hash = (hash ^ uint64(path[i])) * 1099511628211
	}
	return hash
}

// Under reports whether path is root or lies below it.
func Under(path, root string) bool {
	return strings.HasPrefix(path, root) && (len(path) == len(root) || path[len(root)] == '/')
}

// RootOf returns the first element of a path.
func RootOf(path string) string {
	root, _, _ := strings.Cut(path, "/")
	return root
}

// Entry is a further fact about a node: a number with a unit, or a string.
type Entry struct {
	Name    string
	Unit    string
	Number  int64
	Text    string
	IsText  bool
	Private bool // Text must not survive anonymizing
}

// NumberEntry returns an entry with a number.
func NumberEntry(name, unit string, number int64) Entry {
	return Entry{Name: name, Unit: unit, Number: number}
}

// BytesEntry returns an entry with a size.
func BytesEntry[T int64 | uint64](name string, bytes T) Entry {
	return NumberEntry(name, UnitBytes, int64(bytes))
}

// TextEntry returns an entry with a string.
func TextEntry(name, text string) Entry { return Entry{Name: name, Text: text, IsText: true} }

// Range is a span of addresses. Providers give Start and Size; the recorder
// cuts it at the edges of mappings and measures the rest.
type Range struct {
	Start, Size uint64
	Category    string // of the mapping that holds it; empty if none does
	Resident    Amount // resident or swapped
}

// NotResident stands for scattered pages of a node that its source has found not to
// be resident. It tells the ledger as much as a list of them would.
func NotResident(bytes uint64) Range {
	const nowhere = 1 << 62 // no process maps this address
	return Range{Start: nowhere, Size: bytes, Resident: Known(0)}
}

// Edge says that the bytes of Source are (part of) the bytes of Target, and
// that Source is to be charged. An id is looked up among the nodes of the same
// process first, then among those of the whole dump.
type Edge struct {
	Source, Target uint64
	Importance     int32
	// Overridable edges give way to any other edge from the same source.
	Overridable bool
}
