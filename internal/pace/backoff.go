package pace

import (
	"runtime"
	"time"
)

// Backoff spaces out a task that is repeated: after each run it pauses for a multiple of the time
// that the run took. A budget below the default lengthens the pauses in proportion. It is due at
// first, and is not safe for concurrent use.
type Backoff struct {
	budget            *Budget
	factor            time.Duration
	shortest, longest time.Duration
	notBefore         time.Duration
	// isPaidFor is true for a task that takes the recorder's own CPU time.
	isPaidFor bool
}

// taskFactor keeps any one task below half a percent of a core.
const taskFactor = 200

// Task returns the Backoff of a task that the recorder does itself, with Run.
func (b *Budget) Task() Backoff {
	return Backoff{budget: b, factor: taskFactor, longest: time.Hour, notBefore: b.clock(), isPaidFor: true}
}

// Backoff returns the Backoff of a task that another process does for us, and whose CPU time is
// not known. Its pauses are factor times the length of a run, within the given bounds.
func (b *Budget) Backoff(factor int, shortest, longest time.Duration) Backoff {
	return Backoff{budget: b, factor: time.Duration(factor), shortest: shortest, longest: longest}
}

// Due reports whether the task may run now. A task that is overdue may add to the account's debt, as
// far as the budget has earned in that time. Otherwise those that ask first would always take the credit.
func (b *Backoff) Due() bool {
	overdue := b.budget.clock() - b.notBefore
	earned := time.Duration(float64(overdue) * b.budget.share)
	return overdue >= 0 && (!b.isPaidFor || b.budget.backoffs.Credit()+earned > 0)
}

// Run does the task, takes its CPU time from the budget, and begins the pause.
func (b *Backoff) Run(work func()) {
	cost := CPUCost(work)
	b.budget.backoffs.Spend(cost)
	b.Pause(cost)
}

// Pause begins the pause after a run that took so long.
func (b *Backoff) Pause(took time.Duration) {
	b.PauseFor(min(max(b.factor*took, b.shortest), b.longest))
}

// PauseFor begins a pause of a chosen length.
func (b *Backoff) PauseFor(length time.Duration) {
	b.notBefore = b.budget.clock() + time.Duration(float64(length)*max(1, DefaultShare/b.budget.share))
}

// CPUCost returns the CPU time that work takes. Wall time would make a busy machine look like a
// large target.
func CPUCost(work func()) time.Duration {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	began := threadTime()
	work()
	return threadTime() - began
}
