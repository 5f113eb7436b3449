package source

// NamedBlocks are the malloc blocks that one node says it counts.
type NamedBlocks struct {
	Path string
	// Addresses are those that malloc returned, in any order. They may repeat.
	Addresses []uint64
}

// BlockChecker is a Source that knows a process's live blocks, and so can tell
// which of them providers reported. It must come after the sources that name
// blocks, and finds theirs in Subject.Earlier.
type BlockChecker interface {
	// WatchBlocks is called in a detailed dump before any source is asked, and
	// reports whether names are of use. Collect always follows, and passes no
	// verdict on the blocks that were allocated in between.
	WatchBlocks(subject Subject, request Request) bool
}
