package source

import (
	"context"
	"time"

	"github.com/memcensus/memcensus/internal/model"
)

// Forcer is a Source that can have a runtime collect all its garbage, with no trace in the
// program's output. If it is a Capturer too, its requests are guarded as those are.
type Forcer interface {
	// CanForce reports whether the process runs this source's runtime.
	CanForce(proc model.ProcessInfo) bool
	// ForceCollection returns once the collection has ended. A source that counts the
	// collections in its nodes may return earlier, since an idle runtime does not begin one.
	ForceCollection(ctx context.Context, proc model.ProcessInfo) error
}

// AwaitCollection gives a collection that has been made due a moment to end.
func AwaitCollection(ctx context.Context, hasEnded func() bool) {
	const pause, timeout = 5 * time.Millisecond, 300 * time.Millisecond
	for deadline := time.Now().Add(timeout); ctx.Err() == nil && time.Now().Before(deadline) && !hasEnded(); {
		time.Sleep(pause)
	}
}
