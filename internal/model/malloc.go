package model

// Malloc is the process's general allocator, whichever library provides it. It needs no declaration.
var Malloc = Heap{
	Name: CategoryMalloc, Title: CategoryMalloc, Objects: []string{"live"},
	Parts: []Part{{Path: "free", Role: RoleFree}, {Path: "metadata", Role: RoleMetadata}},
	Usage: UsageNative, Colour: 1,
}

// The nodes that divide malloc's memory.
const (
	// MallocLive holds every block that the program has not freed.
	MallocLive = CategoryMalloc + "/live"
	// MallocInherited is the part of MallocLive that a process got at its fork, where a profiler tells.
	MallocInherited = MallocLive + "/inherited"
	// MallocFree is the resident memory that the allocator keeps for later blocks.
	MallocFree = CategoryMalloc + "/free"
	// MallocMetadata is the allocator's own tables, where it keeps them apart from the blocks.
	MallocMetadata = CategoryMalloc + "/metadata"
)

// The entries in which a walk of malloc's heap is stored.
const (
	// ResidentEntry is the resident bytes of a node.
	ResidentEntry = "resident_size"
	// TrimEntry, on MallocFree, is the bytes that a trim would return to the kernel.
	TrimEntry = "trim_size"
	// TrimSharedEntry is the part of TrimEntry that other processes map too.
	TrimSharedEntry = "trim_shared_size"
	// TrimWithEntry, on MallocFree, names what does that trim.
	TrimWithEntry = "trim_with"
	// StrandedEntry, on MallocFree, is the bytes in slabs that also hold live blocks.
	StrandedEntry = "stranded_size"
	// CompactWithEntry, on MallocFree, is a clause that says how to get those back.
	CompactWithEntry = "compact_with"
	// AllocatorEntry, on malloc's root, lists the allocators that were walked, the largest first.
	AllocatorEntry = "allocator"
	// EstimateEntry, on malloc's root, says why the sizes of a walk are not exact.
	EstimateEntry = "estimate"
	// NoWalkEntry, on malloc's root, says why the heap was not walked.
	NoWalkEntry = "walk"
)

// StandardTrim is the TrimWithEntry of the C library's allocator, and of a walk that has no such entry.
const StandardTrim = "malloc_trim"

// SizeClass is the blocks of one allocator that have about the same size.
type SizeClass struct {
	Allocator string
	// Size is that of the largest block that the class can hold.
	Size int64
	// Count and Bytes are those of its live blocks.
	Count, Bytes int64
	// Free is the bytes of the free blocks that the allocator keeps for this class.
	Free int64
}

// Node returns the first node at a path, or nil.
func (r *Report) Node(path string) *Node {
	for i := range r.Nodes {
		if r.Nodes[i].Path == path {
			return &r.Nodes[i]
		}
	}
	return nil
}

// Entry returns the first entry with a name among the nodes at a path.
func (r *Report) Entry(path, name string) (Entry, bool) {
	for i := range r.Nodes {
		if r.Nodes[i].Path != path {
			continue
		}
		for _, entry := range r.Nodes[i].Entries {
			if entry.Name == name {
				return entry, true
			}
		}
	}
	return Entry{}, false
}

// WhyNoWalk says why malloc's memory is not divided into live and free. It is empty if some
// source did divide it, or if there is no heap to speak of.
func (r *Report) WhyNoWalk() string {
	if r.Node(MallocLive) != nil {
		return ""
	}
	reason, _ := r.Entry(CategoryMalloc, NoWalkEntry)
	return reason.Text
}
