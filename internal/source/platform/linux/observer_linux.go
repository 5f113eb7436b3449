package linux

import (
	"slices"

	"github.com/memcensus/memcensus/internal/model"
)

// AllowFor implements source.Poller.
func (g *Group) AllowFor(overhead int64, isHelper func(model.ProcessInfo) bool) {
	g.overhead += overhead
	if isHelper != nil {
		g.reader.helperTests = append(g.reader.helperTests, isHelper)
	}
}

// Disregard stops measuring a member that is a memcensus itself, as `ctl` is never measured.
func (g *Group) Disregard(pid int) {
	if m := g.byPID[pid]; m != nil && isOurProgram(m.dir) {
		m.observer = true
	}
}

func (d *reader) isHelper(m *member) bool {
	return slices.ContainsFunc(d.helperTests, func(isHelper func(model.ProcessInfo) bool) bool { return isHelper(m.proc) })
}

// helpersObjects marks the helpers, and returns the objects through which such a helper talks to one other
// process. What more processes hold would be there without it.
func (d *reader) helpersObjects(entries []entry, holdings [][]model.Holding) map[uint32]bool {
	found := map[uint32]bool{}
	for i := range entries {
		entries[i].helper = d.isHelper(&entries[i].member)
		if entries[i].helper {
			for _, holding := range holdings[i] {
				found[holding.Object] = true
			}
		}
	}
	holders := map[uint32]int{}
	for i := 0; i < len(holdings) && len(found) > 0; i++ {
		for _, holding := range holdings[i] {
			holders[holding.Object]++
			if holders[holding.Object] > 2 {
				delete(found, holding.Object)
			}
		}
	}
	return found
}
