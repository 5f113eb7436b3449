package kernel

import (
	"github.com/memcensus/memcensus/internal/analysis/footprint"
	"github.com/memcensus/memcensus/internal/model"
)

// baseline holds what the last deep read learnt about a process, and the cheap
// counters of that moment. Polls measure change against it.
type baseline struct {
	borneByOthers int64 // of its anonymous memory
	anonymous     int64
	mappedShared  int64
	faultCount    int64
	sharedShare   int64 // its part of all shared memory
	unsizedShare  int64 // the part of that in objects whose size cannot be read
	discount      int64
}

func (m *member) privateEstimate() int64 {
	if m.borrows != nil || m.helper {
		return 0
	}
	return max(0, m.anonymous()-m.borneByOthers-m.discount-m.requestedNow()) + m.status.PageTables.OrZero()
}

func (m *member) mappedSharedNow() int64 {
	return m.status.RSSShmem.OrZero() + m.status.Hugetlb.OrZero()
}

// doubt returns how far privateEstimate and the objects' sizes may fall short.
func (m *member) doubt() int64 {
	newShared := max(0, m.mappedSharedNow()-m.mappedShared)
	growth := max(0, m.anonymous()-m.baseline.anonymous) + newShared
	copied := min(m.borneByOthers, max(0, (m.stat.FaultCount-m.faultCount)*pageSize-growth))
	return copied + newShared
}

// Poll follows the processes and estimates the footprint.
func (g *Group) Poll() Estimate {
	g.active = false
	g.refresh(quick)
	var private, unsized, doubt int64
	for _, m := range g.members {
		if m.measurable() && m.borrows == nil {
			private += m.privateEstimate()
			unsized += min(m.unsizedShare, m.mappedSharedNow())
			doubt += m.doubt()
		}
	}
	total := func() int64 { return private + g.objects.sizedBytes + unsized }
	// An object that has gone since the last dump must not help to a new peak, and
	// one can grow through write, which no counter of a process shows.
	g.pollCount++
	if total() > g.highestPoll || g.active && g.pollCount%(1+len(g.objects.current)/objectsPerPoll) == 0 {
		g.resizeObjects()
		g.highestPoll = max(g.highestPoll, total())
	}
	return Estimate{Footprint: total(), Ceiling: total() + doubt}
}

// Shares yields each member's part of the last poll. Shared memory is as of the last dump.
func (g *Group) Shares(yield func(model.ProcID, int64) bool) {
	for _, m := range g.members {
		if m.measurable() && m.borrows == nil && !yield(m.proc.ID, m.privateEstimate()+m.sharedShare) {
			return
		}
	}
}

// objectsPerPoll is how many objects are sized in a poll, on average.
const objectsPerPoll = 16

// calibrate tells the members their part of the shared memory in a dump.
func (g *Group) calibrate(dump *model.Dump, entries []entry) {
	census := footprint.Measure(dump)
	for i, m := range entries {
		share := &census.Shares[i]
		m.sharedShare, m.unsizedShare = share.Shared(), 0
		for _, part := range share.Objects {
			if !part.Object.Size.IsKnown() {
				m.unsizedShare += part.Bytes
			}
		}
	}
}

// Discount tells the polls how much of a process's memory is the observer's.
func (g *Group) Discount(proc model.Proc, bytes int64) {
	if m := g.byPID[proc.PID]; m != nil && m.proc.ID == proc.ID {
		m.discount = bytes
	}
}
