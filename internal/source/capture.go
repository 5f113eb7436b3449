package source

import (
	"context"
	"time"

	"github.com/memcensus/memcensus/internal/target/headroom"
)

// Capturer is an Instance that can make a managed runtime collect garbage or write its heap. The
// recorder never has two such requests under way for one process.
type Capturer interface {
	// ManagedHeap looks at the process afresh, and reports whether it runs this source's runtime.
	ManagedHeap() (ManagedHeap, bool)
	// CollectGarbage returns once a full collection has ended.
	CollectGarbage(ctx context.Context, options CaptureOptions) error
	// DumpHeap returns nil only once the file at path is complete, and otherwise
	// leaves none. The path is absolute, in the recorder's view, and not yet taken.
	DumpHeap(ctx context.Context, path string, options CaptureOptions) error
}

// ManagedHeap describes the heap of a Capturer.
type ManagedHeap struct {
	// Extension is that of its dumps, such as ".hprof".
	Extension string
	// IsMain marks the one of several that a request means if it names no process.
	IsMain bool
}

// CaptureOptions say how a Capturer goes about a request.
type CaptureOptions struct {
	// IgnoreHeadroom goes on even if the process may run out of memory.
	IgnoreHeadroom bool
}

// Estimator is a Capturer whose requests make the process grow. Its platform is a Guard.
type Estimator interface {
	// Estimate returns the cost of a heap dump to path, or of a collection if path is
	// empty. It does not enter the process.
	Estimate(ctx context.Context, path string) (headroom.Cost, error)
	// Unaffected returns the part of the process's private memory whose growth during a
	// request is the program's own.
	Unaffected() int64
	// FreePath names the node that has what a request leaves behind, once that is freed.
	FreePath() string
}

// Ignorer is an Instance that would record what a runtime allocates for a request of ours.
type Ignorer interface {
	// Ignore keeps the process's allocations out of its profile until resume is called.
	Ignore() (resume func())
}

// Forcer is an Instance that can have a runtime collect all its garbage, with no trace in the
// program's output. If it is an Estimator too, its requests are held to the memory limits.
type Forcer interface {
	// CanForce reports whether the process is known to run this source's runtime.
	CanForce() bool
	// ForceCollection returns once the collection has ended. A source that counts the
	// collections in its nodes may return earlier, since an idle runtime does not begin one.
	ForceCollection(ctx context.Context) error
}

// AwaitCollection gives a collection that has been made due a moment to end.
func AwaitCollection(ctx context.Context, hasEnded func() bool) {
	const pause, timeout = 5 * time.Millisecond, 300 * time.Millisecond
	for deadline := time.Now().Add(timeout); ctx.Err() == nil && time.Now().Before(deadline) && !hasEnded(); {
		time.Sleep(pause)
	}
}
