package heapgraph

// Traits are the ways in which the heaps of runtimes differ. A reader declares them,
// so that no analysis or table has to know a runtime by its name.
type Traits struct {
	// Runtime is the runtime's name in reports.
	Runtime string
	// Family is the same for runtimes whose dumps can be compared with each other.
	Family string

	// StableIDs is set if an object has the same id in every dump of its process.
	StableIDs bool
	// SerialIDs is set if ids are serial numbers, written as @4321, and not addresses.
	SerialIDs bool
	// RecordsSizes is set if the file gives the size of each object, so that Options.Layout has no effect.
	RecordsSizes bool
	// KeysAreFields is set if a dictionary's keys, which may be secret, appear as the names of fields.
	KeysAreFields bool
	// DeadObjectsShare lets objects that are not strongly reachable count as holders of those that are.
	DeadObjectsShare bool

	// These clauses say, in the runtime's own terms, why a table is empty. Each has a default.
	WhyNoNewObjects, WhyNoSpaces, WhyNoContexts string
}

// Context is a part of a heap with global objects of its own, such as a frame of a web page.
type Context struct {
	Node NodeID // None for the objects that belong to no single context
	Name string
	Total
}

// ContextDetails is implemented by the Details of a heap that is divided into contexts.
type ContextDetails interface {
	// Contexts attributes every object to one context, so the totals add up to the heap.
	Contexts() []Context
	// HasNamedContexts reports whether the program has given any context a name.
	HasNamedContexts() bool
}
