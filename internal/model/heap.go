package model

import (
	"slices"
	"strings"
)

// Heap is the declaration of one allocator or runtime: how to read its nodes, its mappings and its
// profile. Sources declare their heaps and the recording stores them, so nothing that reads a
// recording needs to know a runtime. Only Name is required.
type Heap struct {
	// Name is the root of the heap's nodes, the category of its mappings and the name of its profile.
	Name string
	// Title names the heap's runtime in a sentence: "Go", "the JVM".
	Title string
	// Parent is the heap from which this one takes its memory, and edges then say which nodes lie
	// there. It is empty for a heap that maps its own, and so has a category in the ledger.
	Parent string
	// Objects holds the paths, below Name, of the subtrees with the program's objects. The first
	// stands for them all: it is the one that a leak is found in.
	Objects []string
	// Parts gives the heap's nodes their roles. The first part that matches a path holds for it.
	Parts []Part
	// Segments holds the names of the shared-memory objects in which the heap keeps memory.
	Segments []string

	// Collected is true if Objects include garbage until a full collection.
	Collected bool
	// JIT is true if the runtime compiles as it goes, so that a healthy process grows while it warms up.
	JIT bool
	// StaleCounters is true if the size of Objects may stand still between two collections. New
	// objects then pass for the first part with RoleFree.
	StaleCounters bool
	// Reserves is true if the runtime maps its heap through libc, so that a profile of its
	// process's mappings says little.
	Reserves bool
	// SpillsToMalloc is true if the heap's profile has only the small objects, and malloc's has the rest. To the
	// program's owner the two are one heap, and summaries join them.
	SpillsToMalloc bool

	// Usage is the column of the usage table that has the heap's memory.
	Usage UsageCategory
	// Colour is the heap's place in the viewer's palette, from 1. With 0 the viewer picks one.
	Colour uint8
	// RowDepth is how many elements of a node's path name its ledger row, in DialectTotals. It is 0
	// for a heap that reports only the totals of its partitions.
	RowDepth int

	// LibraryFrames is a regular expression for the start of the names of the runtime's library
	// functions, which allocate for everyone. Their callers are blamed in their place.
	LibraryFrames string
	// RuntimeFrames is such an expression for the native functions of the runtime itself. A stack that ends
	// in one says nothing about the program.
	RuntimeFrames string
	// ClosureFrames is such an expression for the functions that count as a part of their caller.
	ClosureFrames string
	// ProfileAdvice is a clause that says how to get the heap's call stacks, if --heap does not give them.
	ProfileAdvice string
	// TrimAdvice is a clause that says how a program of this runtime can have the C library's malloc
	// return its free pages.
	TrimAdvice string
}

// Part describes some nodes of a heap, and all nodes below them. Roles are declared by path, and
// not on each Node, because parents that are only implied and rows of the ledger have them too.
type Part struct {
	// Path is below the heap's Name. An element "*" matches any one, and a leading "**/" any number.
	Path string
	Role Role
	// Usage, unless it is empty, takes the place of the heap's.
	Usage UsageCategory
	// Advice is a clause that says how to find the cause of a leak here.
	Advice string
}

// Role says what the bytes of a node are. A role that a reader does not know counts as RoleLive.
type Role string

// The roles of a node.
const (
	// RoleLive is memory that the program uses, so its steady growth is a leak.
	RoleLive Role = ""
	// RoleFree is memory that the heap keeps, with nothing in it.
	RoleFree Role = "free"
	// RoleYoung is new objects, most of which the next minor collection frees.
	RoleYoung Role = "young"
	// RoleMetadata is the runtime's tables and compiled code, which grow with the heap or up to a limit.
	RoleMetadata Role = "metadata"
	// RolePages is whole pages of a heap: objects and the free room between them.
	RolePages Role = "pages"
	// RoleExternal is native memory that objects of the heap hold, in a place that is not known.
	RoleExternal Role = "external"
	// RoleCollector marks a node without a size, whose entries are the counters of a cycle collector.
	// The garbage of such a collector lies in malloc's and anonymous memory.
	RoleCollector Role = "collector"
	// RoleUnclassified is blocks that the program uses, and that none of its reporters accounts for.
	RoleUnclassified Role = "unclassified"

	// The remaining roles place the nodes of DialectKinds whose Kind does not.

	// RoleStacks is the stacks of threads.
	RoleStacks Role = "stacks"
	// RoleShared lies in the heap's Segments.
	RoleShared Role = "shared"
	// RoleOverhead is what malloc holds beside the program's blocks.
	RoleOverhead Role = "overhead"
	// RoleElsewhere is counted by another node too, or lies in the kernel.
	RoleElsewhere Role = "elsewhere"
)

// Dialect says by which rules the nodes of a Report claim memory.
type Dialect string

// The dialects.
const (
	// DialectRanges places a node by its addresses, else by its edge, else by the heap at its root.
	DialectRanges Dialect = ""
	// DialectTotals has no addresses, and may report bytes twice with no edge between the nodes: by
	// subsystem, and by allocator. Chromium's memory-infra is written so.
	DialectTotals Dialect = "totals"
	// DialectKinds has plain trees without addresses or edges, whose leaves are placed by their Kind.
	// Firefox's about:memory is written so.
	DialectKinds Dialect = "kinds"
)

// Heaps is a list of declarations. Of two with the same name the first holds.
type Heaps []Heap

// HeapsOf returns the declarations that hold for a process of the dump.
func (d *Dump) HeapsOf(process *ProcessSample) Heaps {
	if len(process.Heaps) == 0 {
		return d.Heaps
	}
	return slices.Concat(process.Heaps, d.Heaps)
}

// undeclared is what is known of a heap that nobody has declared.
var undeclared Heap

// Of returns the heap at the root of a path, which may also be a category or the name of a profile.
// Malloc is always among them. Where none is declared, the result is an empty Heap, and never nil.
func (heaps Heaps) Of(path string) *Heap {
	if Under(path, Malloc.Name) {
		return &Malloc
	}
	for i := range heaps {
		if Under(path, heaps[i].Name) {
			return &heaps[i]
		}
	}
	return &undeclared
}

// OfSegment is like Of, for the heap that has a shared-memory object among its Segments.
func (heaps Heaps) OfSegment(name string) *Heap {
	for i := range heaps {
		if slices.Contains(heaps[i].Segments, name) {
			return &heaps[i]
		}
	}
	return &undeclared
}

// RoleOf returns the role of the node at a path.
func (heaps Heaps) RoleOf(path string) Role { return heaps.Of(path).PartAt(path).Role }

// HasOwnMappings reports whether the heap is declared, and takes its memory from the kernel.
func (h *Heap) HasOwnMappings() bool { return h.Name != "" && h.Parent == "" }

// HasCycleCollector reports whether a part has RoleCollector. The objects of such a heap lie partly in malloc's
// blocks, and are garbage only if they form cycles.
func (h *Heap) HasCycleCollector() bool {
	return slices.ContainsFunc(h.Parts, func(p Part) bool { return p.Role == RoleCollector })
}

// ObjectsPath returns the whole path of the first of Objects, or "" if there is none.
func (h *Heap) ObjectsPath() string {
	if len(h.Objects) == 0 {
		return ""
	}
	return h.Name + "/" + h.Objects[0]
}

// IsObjectsPath reports whether a path is the heap's ObjectsPath.
func (h *Heap) IsObjectsPath(path string) bool {
	return len(h.Objects) > 0 && h.below(path) == h.Objects[0]
}

// HoldsObjects reports whether a path lies in one of the heap's Objects.
func (h *Heap) HoldsObjects(path string) bool {
	rest := h.below(path)
	return rest != "" && slices.ContainsFunc(h.Objects, func(objects string) bool { return Under(rest, objects) })
}

// PartAt returns the part that holds for a path, or else an empty one.
func (h *Heap) PartAt(path string) Part {
	if rest := h.below(path); rest != "" {
		for i := range h.Parts {
			if matchesPart(h.Parts[i].Path, rest) {
				return h.Parts[i]
			}
		}
	}
	return Part{}
}

// below returns what follows the heap's name in a path, or "" if the path does not lie below it.
func (h *Heap) below(path string) string {
	if len(path) <= len(h.Name) || !Under(path, h.Name) {
		return ""
	}
	return path[len(h.Name)+1:]
}

// matchesPart reports whether a path, or one of its ancestors, matches the Path of a Part.
func matchesPart(pattern, path string) bool {
	pattern, atAnyDepth := strings.CutPrefix(pattern, "**/")
	for !startsWithPattern(path, pattern) {
		_, rest, hasMore := strings.Cut(path, "/")
		if !atAnyDepth || !hasMore {
			return false
		}
		path = rest
	}
	return true
}

func startsWithPattern(path, pattern string) bool {
	for wanted := range strings.SplitSeq(pattern, "/") {
		element, rest, _ := strings.Cut(path, "/")
		if path == "" || wanted != "*" && wanted != element {
			return false
		}
		path = rest
	}
	return true
}

// HasProviderNodes reports whether the process has nodes other than those that any process may get,
// which are malloc's, the observer's and those of a heap with a cycle collector.
func (heaps Heaps) HasProviderNodes(process *ProcessSample) bool {
	for i := range process.Nodes {
		path := process.Nodes[i].Path
		isCommon := Under(path, CategoryMalloc) || Under(path, TracingRoot) || Under(TracingHome, path)
		if !isCommon && !heaps.Of(path).HasCycleCollector() {
			return true
		}
	}
	return false
}

// The entries of a heap's ObjectsPath, or of its node with RoleCollector, that the leak detector reads.
const (
	// CyclesEntry counts the full collections, for a runtime that has no other kind or no events for them.
	CyclesEntry = "gc_cycles"
	// LiveAfterGCEntry is the bytes that the last full collection left.
	LiveAfterGCEntry = "live_after_gc"
	// SizeAfterGCEntry is the bytes that the last collection of any kind left.
	SizeAfterGCEntry = "size_after_gc"
	// TotalAllocatedEntry is the bytes that were ever allocated.
	TotalAllocatedEntry = "total_allocated"
	// UncollectedEntry counts the objects that can form cycles, and are newer than the last full collection.
	UncollectedEntry = "uncollected_count"
	// SmallObjectsEntry is the bytes in use in the pools that a cycle collector's runtime maps for itself.
	SmallObjectsEntry = "small_objects_size"
)

// The entries of a heap whose objects are counted by type. Its root may also have EstimateEntry and NoWalkEntry.
const (
	// CountEntry is the number of a node's objects.
	CountEntry = "object_count"
	// InMallocEntry is the part of a node that lies in malloc's live blocks. The ledger takes that of a
	// heap's root off malloc's rows.
	InMallocEntry = "in_malloc_size"
	// SharedEntry is the part of a node that lies in pages which other processes map too.
	SharedEntry = "shared_size"
	// RepeatedEntry, on a heap's root, says why its nodes are those of an earlier dump.
	RepeatedEntry = "repeated"
)

// WhyInexact says why the nodes below a heap's root are estimates, or is empty.
func (r *Report) WhyInexact(heap string) string {
	why, found := r.Entry(heap, RepeatedEntry)
	if !found {
		why, _ = r.Entry(heap, EstimateEntry)
	}
	return why.Text
}
