package model

// Heap tells the analyses how to read the nodes and the profile of one allocator or runtime.
// Sources declare their heaps, and the recording stores them.
type Heap struct {
	// Name is the root of the heap's nodes, the category of its mappings and the name of its profile.
	Name string
}
