package source

import (
	"context"
	"sync"
	"syscall"
	"time"

	"github.com/memcensus/memcensus/internal/analysis/footprint"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/target"
	"github.com/memcensus/memcensus/internal/target/headroom"
)

// Platform follows the target's processes on one kind of system, and reads what that system knows
// of their memory. It may also be a Poller, a Parent or a Guard.
//
// The recorder's lock guards it: unless a method says otherwise, it is called with the lock held,
// and must be quick.
type Platform interface {
	// Describe fills in the machine and the target.
	Describe(info *model.Info)
	// Refresh looks for new and ended processes, if that can be done at once.
	Refresh()
	// Running returns the Proc and the Activity of each process that has not ended.
	Running() []Subject
	// IsOver reports that no process is left, and that none can join.
	IsOver() bool
	// Changes returns the identities that are new, renamed or ended since the last call, in order.
	Changes() []model.ProcessInfo
	// NewProcessID returns an id for a process that a source saw and the platform missed.
	NewProcessID() model.ProcessID
	// Dump measures the processes, and releases lock for all slow work. Calls never overlap. It fails
	// only if the system itself is out of reach; a process that cannot be read is Missing.
	Dump(ctx context.Context, request DumpRequest, lock sync.Locker) (*model.Dump, *footprint.Footprint, error)
	// Process gives access to a process, and opens nothing yet.
	Process(proc model.ProcessInfo) target.Process
	// Annotate takes what the sources have learnt about a process.
	Annotate(proc model.ProcessInfo, notes Annotation)
	// PlaceRanges measures the address ranges of a sample's nodes. It is called without the lock.
	PlaceRanges(proc model.ProcessInfo, sample *model.ProcessSample)
	Close()
}

// DumpRequest says what a Platform is to read.
type DumpRequest struct {
	Detail model.Detail
	// PID, unless 0, is the only process that is needed.
	PID int
	// Fresh reads every process anew, also one that seems unchanged.
	Fresh bool
	// Exclusive asks how much of the memory no outsider shares, if the target's processes were
	// forked from others.
	Exclusive bool
}

// Annotation is what sources have learnt about a process. An empty field changes nothing.
type Annotation struct {
	Type   string
	Labels []string
	// ObserverBytes is the part of its memory that is there only because we observe it.
	ObserverBytes model.Amount
}

// Poller is a Platform that can estimate the footprint cheaply between dumps. Without one, the
// recorder takes a dump at each interval and nothing in between.
type Poller interface {
	// Poll follows the processes and estimates the footprint. It also returns the share of
	// each process that runs or has ended since the last poll, in a slice that is the caller's.
	Poll() (Estimate, []Share)
	// Watch returns a way to wait for a change from what the last poll saw.
	Watch() Watch
	// AllowFor keeps a source's own cost out of the estimates: the bytes that it fills in each
	// process, and the processes that isHelper recognizes, unless that is nil.
	AllowFor(overhead int64, isHelper func(model.ProcessInfo) bool)
	// RestartPeaks begins the next period of each process's peak RSS, after a dump that is kept.
	RestartPeaks()
	// Allows reports whether page faults could have brought in so many bytes, in one process or
	// with id 0 in all.
	Allows(id model.ProcessID, bytes int64) bool
	// CgroupPeak returns a footprint that the peak of the target's cgroup proves since the last call, or 0.
	CgroupPeak(footprint, faulted int64) int64
	// Largest returns the spikes that follow from the RSS of the largest process that was waited for.
	Largest(rss int64) []model.Spike
	// MachineMemory and OwnCost are called with or without the lock.
	MachineMemory() int64
	OwnCost() (cpu time.Duration, peakRSS model.Amount)
}

// Watch waits for the next poll, without the recorder's lock.
type Watch interface {
	// Wait looks at the processes once a period, and returns when something has happened, after
	// atMost, when a look comes more than late after the one before, or when ctx is done. It must
	// be called once.
	Wait(ctx context.Context, period, atMost, late time.Duration) Looks
}

// Looks sums up those of a Wait that found nothing. Last is zero if there was none.
type Looks struct {
	Last       time.Time
	LongestGap time.Duration
}

// Parent is a Poller on which the recorder has started the command, and so learns of its processes
// at first hand.
type Parent interface {
	// Adopt adds a process, or brings it up to date. root marks the command itself.
	Adopt(pid int, root bool)
	// Ignore keeps a helper of ours out of the target.
	Ignore(pid int)
	// Ended records the status of a process that is about to be reaped.
	Ended(pid int, status syscall.WaitStatus)
}

// Guard is a Poller that can keep a request of ours from harming a process, and from counting as
// the program's own growth. Only SetRequested and Disregard are called with the lock.
type Guard interface {
	// CheckHeadroom returns nil only if every limit has room for a cost. path is where the recorder
	// puts the file, and empty if there is none.
	CheckHeadroom(proc model.ProcessInfo, cost headroom.Cost, path string) error
	// WatchDeath calls enter. If that fails because the process has died, death says how, in a
	// sentence that ends with the words in during.
	WatchDeath(ctx context.Context, proc model.ProcessInfo, during string, enter func() error) (death, err error)
	// Usage returns a process's private memory, which is unknown once it has ended, and its CPU time.
	Usage(proc model.ProcessInfo) (private model.Amount, cpu time.Duration)
	// SetRequested leaves our part of a process's memory out of the polls and dumps that follow.
	SetRequested(proc model.ProcessInfo, requested Requested)
	// Disregard stops measuring a process that is a memcensus itself.
	Disregard(pid int)
}

// TimeGrain is how finely a dump says when a process was read. An idle one's row then stays the same.
const TimeGrain = 10 * time.Millisecond
