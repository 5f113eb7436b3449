package linux

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/memcensus/memcensus/internal/source"
)

// measured holds what the last deep read learnt about a process, and the cheap
// counters of that moment. Polls measure change against it.
type measured struct {
	borneByOthers int64 // of its anonymous memory
	anonymousThen int64
	exactThen     int64 // the same, from its page tables
	cut           int64 // the part of borneByOthers that holdToSandbox has added
	mappedShared  int64
	faultCount    int64
	// mapsTwice is true if its RSS repeats some shared memory.
	mapsTwice bool
}

// baseline adds what the whole dump, and the providers, have shown.
type baseline struct {
	measured
	sharedShare  int64 // its part of all shared memory
	unsizedShare int64 // the part of that in objects whose size cannot be read
	discount     int64
}

func (m *member) privateEstimate() int64 {
	if m.borrows != nil || m.helper {
		return 0
	}
	anonymous, _ := m.anonymousRange()
	return max(0, anonymous-m.borneByOthers-m.discount-m.requestedNow()) + m.status.PageTables.OrZero()
}

func (m *member) mappedSharedNow() int64 {
	return m.status.RSSShmem.OrZero() + m.status.Hugetlb.OrZero()
}

// uncertainty returns how far privateEstimate and the objects' sizes may fall short.
func (m *member) uncertainty() (copied, newShared int64) {
	newShared = max(0, m.mappedSharedNow()-m.mappedShared)
	growth := max(0, m.anonymous()-m.anonymousThen) + newShared
	return min(m.borneByOthers, max(0, (m.stat.FaultCount-m.faultCount)*pageSize-growth)), newShared
}

// Poll implements source.Poller.
func (g *Group) Poll() (source.Estimate, []source.Share) {
	g.active = false
	g.refresh(quick)
	g.weighEnds()
	var private, unsized, fallen int64
	uncertainty := g.holdToSandbox()
	shares := slices.Grow(g.shares, len(g.members))
	for _, m := range g.members {
		m.since.IsLate = !m.measurable()
		if m.measurable() && m.borrows == nil {
			copied, newShared := m.uncertainty()
			private += m.privateEstimate()
			unsized += min(m.unsizedShare, m.mappedSharedNow())
			uncertainty += copied + newShared + m.uncounted()
			if g.isCalibrated {
				share := m.takeShare()
				shares, fallen = append(shares, share), fallen+share.Now-share.Low
			}
		}
	}
	total := func() int64 { return private + g.sizes.bytes + unsized }
	// An object that has gone since the last dump must not help to a new peak, and
	// one can grow through write, which no counter of a process shows.
	if total() > g.highestPoll || g.active && g.pollCount%(1+min(len(g.sizes.counted), 2*mostResized)/objectsPerPoll) == 0 {
		g.sizes.resize(&g.files)
		g.highestPoll = max(g.highestPoll, total())
	}
	g.chooseCandidates(total() - fallen)
	var reach int64
	for i := range shares {
		reach += max(shares[i].Now, shares[i].Reach)
	}
	g.mostReach = max(g.mostReach, reach)
	if g.now()-g.huge.time > time.Second {
		g.hugeFaults()
	}
	g.pollCount, g.lastPoll = g.pollCount+1, g.now()
	estimate := source.Estimate{
		Footprint: total(), Ceiling: total() + uncertainty, IsCalibrated: g.isCalibrated, Running: g.countRunning(),
	}
	if !g.isCalibrated {
		return estimate, nil
	}
	g.shares = nil
	return estimate, shares
}

// weighEnds gathers what is known of the last moments of the processes that have ended.
func (g *Group) weighEnds() {
	g.accounts.open()
	g.readAccounts()
	for _, m := range g.left {
		if m.hasFinalCounts && !m.hasTail {
			m.hasTail = true
			g.noteTail(m, m.stat.FaultCount-m.last.faults)
		}
	}
	// Children come before their parents.
	youngestFirst := func(a, b *member) int { return cmp.Compare(b.firstID, a.firstID) }
	for _, m := range slices.SortedFunc(maps.Values(g.dropped), youngestFirst) {
		if m.hasFinalCounts {
			g.settleChildren(m)
		}
		g.noteReaped(m)
	}
	for _, m := range g.members {
		g.settleChildren(m)
	}
	for _, m := range g.left {
		g.takeLastShare(m)
	}
	clear(g.dropped)
	g.accounts.hasLoss = false
	g.left, g.search.earlierForks, g.search.forks = nil, max(0, g.search.forks), 0
}

// takeLastShare passes on what is known of a program that has ended.
func (g *Group) takeLastShare(m *member) {
	if share := m.since; share != (source.Share{IsOld: share.IsOld, IsLate: share.IsLate}) {
		share.Proc, share.Name, share.Type = m.proc.ID, m.proc.Name, m.proc.Type
		share.Ended, share.Low, share.Lent, share.Shared = true, 0, m.lent(), m.sharedShare
		g.shares = append(g.shares, share)
	}
	m.since = source.Share{IsOld: m.since.IsOld}
}

// CgroupPeak returns a footprint that the peak of the target's cgroup proves since the last call, or 0.
func (g *Group) CgroupPeak(footprint, faulted int64) int64 {
	if g.selection.Cgroup != "" {
		return g.cgroupPeak.Look(footprint, faulted, nil)
	}
	return g.cgroupPeak.Look(footprint, faulted, func(pid int) bool { return g.byPID[pid] != nil || g.ignored[pid] })
}
