package linux

import (
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/target/headroom"
)

// SetRequested leaves our part of a process's memory out of the polls and dumps that follow.
func (g *Group) SetRequested(proc model.ProcessInfo, requested source.Requested) {
	if m := g.byPID[proc.PID]; m != nil && m.proc.ID == proc.ID {
		g.observe(m, false) // a rise that no poll has seen belongs to the old terms
		m.requested = requested
	}
}

func (m *member) requestedNow() int64 {
	return m.requested.Of(m.anonymous() + m.status.PageTables.OrZero())
}

// CheckHeadroom implements source.Guard.
func (*Group) CheckHeadroom(proc model.ProcessInfo, cost headroom.Cost, path string) error {
	return headroom.Check(proc.PID, cost, path)
}

// Usage implements source.Guard.
func (*Group) Usage(proc model.ProcessInfo) (private model.Amount, cpu time.Duration) {
	var counters model.Counters
	status := procfs.ParseStatus(procfs.Text(proc.PID, "status"))
	status.CopyTo(&counters)
	nanoseconds, _ := cpuTime(proc.PID)
	return source.PrivateMemory(&counters), time.Duration(nanoseconds)
}
