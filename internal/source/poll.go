package source

import "github.com/memcensus/memcensus/internal/model"

// Estimate is the footprint between dumps.
type Estimate struct {
	// Footprint errs low, so that it never makes a false peak.
	Footprint int64
	// Ceiling adds what the cheap counters cannot tell from sharing: inherited
	// pages that may have been copied, and shared pages that may be new.
	Ceiling int64
	// IsCalibrated is false until a dump has shown what processes that were already running share.
	// Until then a poll has no shares, and what it learns is kept for the next.
	IsCalibrated bool
	// Running counts the processes that have not ended.
	Running int
}

// Share is one process's part of the footprint at a poll, and since the poll before.
type Share struct {
	Proc       model.ProcessID
	Name, Type string
	// Now is its part of the poll's sum, and 0 if it has Ended.
	Now   int64
	Ended bool
	// Unnamed stands for children of Proc that ended before they were seen.
	Unnamed bool
	// Lent is the part of the sizes here that forked children bear, as the next dump will show.
	Lent int64
	// Shared is the part of the sizes of one that has Ended in shared memory, which may live on in the poll's sum.
	Shared int64
	// Before is its part of the poll before, and Low the least that it has held since.
	Before, Low int64
	// IsOld is true if it ran at the poll before, or for most of the time since. So it ran beside the other old ones.
	IsOld bool
	// IsLate is true if it was already ending at the poll before, and so belongs with those that had ended then.
	IsLate bool
	// IsLost is true if it has ended and nothing tells of its last moments.
	IsLost bool
	// Proven is a size that it reached in that time, and Possible one that something points to.
	Proven, Possible Bound
	// Reach is the most that its page faults allow, and Faulted the bytes that they brought in.
	Reach, Faulted int64
}

// Bound is a size, with how it is known.
type Bound struct {
	Bytes    int64
	Evidence model.Evidence
}

// Raise takes a size if it is higher.
func (b *Bound) Raise(bytes int64, evidence model.Evidence) {
	if bytes > b.Bytes {
		*b = Bound{bytes, evidence}
	}
}
