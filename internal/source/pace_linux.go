package source

import (
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

// paceFactor is how many times its own cost must pass before work is repeated.
const paceFactor = 200

// Pace keeps a piece of work that is repeated below half a percent of a core. Its
// zero value is due.
type Pace struct{ notBefore time.Time }

// Due reports whether the last time has been paid for.
func (p *Pace) Due() bool { return !time.Now().Before(p.notBefore) }

// Spend records that the work has just been done, for so much CPU time.
func (p *Pace) Spend(cost time.Duration) { p.notBefore = time.Now().Add(cost * paceFactor) }

// Run does the work and spends the CPU time that it took.
func (p *Pace) Run(work func()) { p.Spend(CPUCost(work)) }

// CPUCost returns the CPU time that work takes. Wall time would make a busy machine
// look like a large target.
func CPUCost(work func()) time.Duration {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	began := ThreadCPUTime()
	work()
	return ThreadCPUTime() - began
}

// ThreadCPUTime returns the CPU time of the calling thread.
func ThreadCPUTime() time.Duration {
	var t unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &t)
	return time.Duration(t.Nano())
}
