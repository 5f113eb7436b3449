package source

import (
	"context"

	"github.com/memcensus/memcensus/internal/model"
)

// Surveyor is a Source that learns about many processes from one request, as it
// does from a browser.
type Surveyor interface {
	// Survey is called once for each dump, after the kernel's figures are read and
	// before any Collect, which then hands out what was learnt. It has a deadline of
	// its own, longer than a process's. The subjects are those of the dump, which may
	// be a single process of the browser.
	Survey(ctx context.Context, subjects []Subject, request Request)
}

// GroupMinimizer is a Minimizer for many processes at once. It has the deadline of
// a Survey, and reports its failures through the next Collect.
type GroupMinimizer interface {
	MinimizeAll(ctx context.Context, subjects []Subject, request Request)
}

// HelperHost is a Source whose questions make the target start a process of its own.
// That process is shown, and its memory counts as the observer's.
type HelperHost interface {
	IsHelper(proc model.ProcessInfo) bool
}
