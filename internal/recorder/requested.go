package recorder

import (
	"cmp"
	"slices"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
)

// leastFollowed is the requested memory from which dumps go on measuring how much is left.
const leastFollowed = 4 << 20

// charge follows the memory that our requests have added to one process. It is left out of
// the footprint for as long as the program neither uses it nor returns it.
type charge struct {
	proc model.ProcessInfo
	source.Requested
	// running counts the requests under way, and generation those that have begun or ended.
	running, generation int
	// held is the part that the runtime has not freed. It is unknown until free memory is measured.
	held model.Amount
}

// privateMemory returns what source.Requested is measured against.
func (r *Recorder) privateMemory(proc model.ProcessInfo) model.Amount {
	private, _ := r.guard.Usage(proc)
	return private
}

// beginCharge takes a process's growth for ours, up to most, until end is called. That returns
// the highest growth that was seen, and what has stayed.
func (r *Recorder) beginCharge(m member, estimator source.Estimator, most int64) (end func() (added, kept model.Amount)) {
	proc, resume := m.Proc, m.ignoreAllocations()
	unaffected, before := estimator.Unaffected(), r.privateMemory(proc).OrZero()
	var c *charge
	var earlier int64
	r.whileRecording(func() {
		c = cmp.Or(r.charges[proc.ID], &charge{proc: proc})
		r.charges[proc.ID], earlier = c, c.Of(before)
		c.running++
		c.generation++
		c.Requested = source.Requested{Own: before - earlier, Most: earlier + most, Path: estimator.FreePath()}
		r.guard.SetRequested(proc, c.Requested)
	})
	stopSampling := r.sampleHighest(proc)
	return func() (added, kept model.Amount) {
		highest := min(stopSampling()-before, most)
		resume()
		ownGrowth := estimator.Unaffected() - unaffected
		after, isAlive := r.privateMemory(proc).Get()
		var follow bool
		r.whileRecording(func() {
			c.running--
			c.generation++
			added = model.Known(max(0, highest))
			if isAlive {
				c.held, c.Most = model.Amount{}, c.Of(after-ownGrowth)
				c.Own = after - c.Most
				r.guard.SetRequested(proc, c.Requested)
				added, kept = model.Known(max(0, highest, c.Most-earlier)), model.Known(max(0, c.Most-earlier))
			}
			follow = isAlive && c.Most >= leastFollowed && r.dumpCount > 0
		})
		if follow {
			// This finds how much of it is free, before the program uses any.
			_, _ = r.Dump(Request{PID: proc.PID, Detail: model.Detailed, SummaryOnly: true})
		}
		return added, kept
	}
}

// sampleHighest follows a process's private memory, since not every recorder polls.
func (r *Recorder) sampleHighest(proc model.ProcessInfo) (stop func() (highest int64)) {
	const period = 20 * time.Millisecond
	result := make(chan int64)
	go func() {
		for highest := int64(0); ; {
			highest = max(highest, r.privateMemory(proc).OrZero())
			select {
			case result <- highest:
				return
			case <-time.After(period):
			}
		}
	}()
	return func() int64 { return <-result }
}

// ignoreAllocations keeps what a runtime allocates for our request out of its allocator's profile.
func (m member) ignoreAllocations() (resume func()) {
	for ignorer := range instancesOf[source.Ignorer](m.process) {
		return ignorer.Ignore()
	}
	return func() {}
}

// followedCharges returns the generation of each charge that the next dump can revise. The mutex is held.
func (r *Recorder) followedCharges() map[model.ProcessID]int {
	generations := map[model.ProcessID]int{}
	for id, c := range r.charges {
		if c.running == 0 && c.Most >= leastFollowed {
			generations[id] = c.generation
		}
	}
	return generations
}

// reviseCharges takes off each charge what a dump shows to be used or returned. The mutex is held.
func (r *Recorder) reviseCharges(d *pendingDump) {
	for i := range d.dump.Processes {
		process := &d.dump.Processes[i]
		c := r.charges[process.Proc]
		private, known := source.PrivateMemory(&process.Counters).Get()
		if c == nil || !known || d.charges[process.Proc] != c.generation {
			continue
		}
		var free model.Amount
		if at := slices.IndexFunc(process.Nodes, func(n model.Node) bool { return n.Path == c.Path }); at >= 0 {
			free = process.Nodes[at].Size
		}
		c.revise(private, free)
		c.Mark(process)
		r.guard.SetRequested(c.proc, c.Requested)
	}
}

// revise only ever lowers a charge. A program that allocates from what we left does not grow,
// so the allocator's free memory bounds what is still ours.
func (c *charge) revise(private int64, free model.Amount) {
	switch {
	case free.IsKnown():
		// A fall in the memory that is in use may be ours or the program's. It counts as ours.
		held := min(c.held.Or(model.Known(c.Most)).OrZero(), max(0, c.Of(private)-free.OrZero()))
		c.held, c.Most = model.Known(held), min(c.Most, held+free.OrZero())
		c.Own = private - c.Most
	case !c.held.IsKnown():
		c.Most = c.Of(private)
	}
}
