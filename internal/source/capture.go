package source

import (
	"context"

	"github.com/memcensus/memcensus/internal/model"
)

// Capturer is a Source that can make a managed runtime collect garbage or write
// its heap. The coordinator never has two calls under way for one process.
type Capturer interface {
	// Manages reports whether the process runs this source's runtime.
	Manages(proc model.Proc) bool
	// CollectGarbage returns once a full collection has ended.
	CollectGarbage(ctx context.Context, proc model.Proc) error
	// HeapDumpExtension is ".hprof" or the like.
	HeapDumpExtension() string
	// DumpHeap returns nil only once the file at path is complete, and otherwise
	// leaves none. The path is absolute, in the recorder's view, and not yet taken.
	DumpHeap(ctx context.Context, proc model.Proc, path string) error
}
