package linux

import (
	"cmp"
	"slices"

	"github.com/memcensus/memcensus/internal/model"
)

// settleInheritance decides how much of a forked process's memory is news. Its
// counters repeat its parent's pages, and taking them at face value would make
// a false peak at every fork.
func (g *Group) settleInheritance(m, parent *member) {
	if parent != nil && parent.measurable() {
		g.observe(parent, g.following)
		if sameAddressSpace(m, parent) {
			m.borrows = parent
		}
	}
	inherited := m.anonymous()
	switch {
	case parent != nil && parent.measurable() && parent.status.HighWaterRSS.IsKnown() && mayBeRelated(m, parent):
		// Whatever it has beyond the most that its parent ever had is its own.
		most := parent.status.HighWaterRSS.OrZero() - parent.status.RSSFile.OrZero() + parent.status.Swap.OrZero()
		if g.following {
			// So is what it has faulted in beyond what its parent has now.
			most = min(most, inherited-m.stat.FaultCount*pageSize)
		}
		inherited = min(inherited, max(most, parent.anonymous()))
	case !g.following:
		inherited = 0 // an old daemon, most likely; the first dump will tell
	}
	m.baseline = baseline{measured: measured{borneByOthers: inherited, anonymousThen: inherited, exactThen: inherited}}
	if g.following && m.borrows == nil {
		if parent != nil {
			m.lender, parent.lendable = parent, min(inherited, parent.privateEstimate())
			parent.forkCount++
		}
		m.proc.Inherited = model.Known(inherited)
		g.changed = append(g.changed, m.proc)
	}
}

// lending follows the pages that a parent shares with children which no dump has read. Polls leave
// those in the parent's share, which is right for the total and too much for the parent.
type lending struct {
	lender              *member
	forkCount, lendable int64
}

func (l *lending) lent() int64 { return l.lendable * l.forkCount / (l.forkCount + 1) }

func (l *lending) stopBorrowing() {
	if l.lender != nil {
		l.lender.forkCount--
		l.lender = nil
	}
}

// mayBeRelated is false if one of the two has called exec since the fork.
func mayBeRelated(a, b *member) bool {
	return a.proc.StartStack == b.proc.StartStack || a.proc.StartStack == 0 || b.proc.StartStack == 0
}

// sameAddressSpace tells a vfork or CLONE_VM child of b from a forked one.
func sameAddressSpace(a, b *member) bool {
	if order, ok := compareAddressSpaces(a.tid, b.tid); ok {
		return order == 0
	}
	// Containers often forbid kcmp. A fork does not copy the page tables of
	// libraries, so a forked child never has the very same counters as its parent.
	return a.proc.StartStack == b.proc.StartStack && a.stat.VirtualSize == b.stat.VirtualSize &&
		a.status == b.status && a.status.RSS.OrZero() > 0
}

// chooseOwners has each address space counted in its oldest process. It runs
// before the reads: afterwards a vfork child may have called exec, and its
// parent's counters would pass for its own.
func (g *Group) chooseOwners() {
	byStack := map[uint64][]*member{}
	for _, m := range g.members {
		if !m.measurable() || m.hidden {
			continue
		}
		m.borrows = nil
		parent := g.byPID[m.stat.PPID]
		if _, allowed := compareAddressSpaces(m.tid, m.tid); allowed {
			byStack[m.proc.StartStack] = append(byStack[m.proc.StartStack], m)
		} else if m.proc.Forked && parent != nil && parent.measurable() && sameAddressSpace(m, parent) {
			// Not between siblings: like workers do have the same counters.
			m.borrows = cmp.Or(parent.borrows, parent)
		}
	}
	for _, relatives := range byStack {
		slices.SortStableFunc(relatives, func(a, b *member) int {
			order, _ := compareAddressSpaces(a.tid, b.tid)
			return order
		})
		owner := relatives[0]
		for _, m := range relatives[1:] {
			if order, ok := compareAddressSpaces(m.tid, owner.tid); ok && order == 0 {
				m.borrows = owner
			} else {
				owner = m
			}
		}
	}
}
