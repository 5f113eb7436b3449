package source

import (
	"context"

	"github.com/memcensus/memcensus/internal/model"
)

// Cost is what a heap dump or a forced collection may take of a process, in bytes.
type Cost struct {
	// Resident is the most that its memory grows by, and Kept the most that stays of that.
	Resident, Kept int64
	// Data and AddressSpace are the most that it maps, as `ulimit -d` and `-v` count.
	Data, AddressSpace int64
	// File is the most that is written. If the process writes it, Spool is the folder
	// where it does, in our view. Otherwise the recorder writes it.
	File  int64
	Spool string
	// Cause names what drives the cost, such as "its 400,000 objects".
	Cause string
}

// ArenaBytes is the address space that glibc reserves when a thread first allocates.
const ArenaBytes = 64 << 20

// Estimator is a Capturer whose requests make the process grow.
type Estimator interface {
	// Estimate returns the cost of a heap dump to path, or of a collection if path is
	// empty. It does not enter the process.
	Estimate(ctx context.Context, proc model.ProcessInfo, path string) (Cost, error)
	// Unaffected returns the part of the process's private memory whose growth during a
	// request is the program's own.
	Unaffected(proc model.ProcessInfo) int64
	// FreePath names the node that has what a request leaves behind, once that is freed.
	FreePath() string
}

// Ignorer is a Profiler that would record what a runtime allocates for a request of ours.
type Ignorer interface {
	// Ignore keeps a process's allocations out of its profile until resume is called.
	Ignore(pid int) (resume func())
}
