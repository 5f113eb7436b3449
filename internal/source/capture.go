package source

import (
	"context"

	"github.com/memcensus/memcensus/internal/model"
)

// Capturer is a Source that can make a managed runtime collect garbage or write
// its heap. The coordinator never has two calls under way for one process.
type Capturer interface {
	// Manages reports whether the process runs this source's runtime.
	Manages(proc model.ProcessInfo) bool
	// CollectGarbage returns once a full collection has ended.
	CollectGarbage(ctx context.Context, proc model.ProcessInfo, options CaptureOptions) error
	// HeapDumpExtension is ".hprof" or the like.
	HeapDumpExtension() string
	// DumpHeap returns nil only once the file at path is complete, and otherwise
	// leaves none. The path is absolute, in the recorder's view, and not yet taken.
	DumpHeap(ctx context.Context, proc model.ProcessInfo, path string, options CaptureOptions) error
}

// CaptureOptions say how a Capturer goes about a request.
type CaptureOptions struct {
	// IgnoreHeadroom goes on even if the process may run out of memory.
	IgnoreHeadroom bool
}

// Risk is the refusal of a request that might harm the process.
type Risk struct{ Reason error }

func (r Risk) Error() string {
	return r.Reason.Error() + "; make room, or risk the process with --ignore-headroom"
}
