package kernel

import (
	"os"
	"time"

	"github.com/memcensus/memcensus/internal/model"
)

// Request says what a dump is to hold.
type Request struct {
	Detail model.Detail
	// Fresh reads every process anew, also one that seems unchanged.
	Fresh bool
	// Exclusive asks how much of the memory no outsider shares, if the group is
	// part of a larger family.
	Exclusive bool
}

const (
	maxAttempts = 4
	// retryWindow is how long after its start a dump may still begin again.
	retryWindow = 250 * time.Millisecond
	// smallChange is the least that can unsettle a dump. Below it, the helpers
	// that a shell script starts would keep any dump from settling.
	smallChange = 1 << 20
)

// entry is a member as it stood when it was read.
type entry struct {
	*member
	id        model.ProcID
	anonymous int64
	// carried is true if the figures are to come from the cheap counters.
	carried bool
}

func (e *entry) gone() bool { return e.proc.ID != e.id || !e.measurable() }

// Dump measures the group. The caller sets the trigger.
//
// Processes are read one after another. When one exits, calls exec or unmaps
// shared pages in the meantime, the shares of those read later grow, and the
// sum can be several times too high. So all are looked at again afterwards, and
// the dump is repeated if one changed. At the last attempt such processes are
// left out or cut down to their new size, so the sum can only err low.
func (g *Group) Dump(request Request) *model.Dump {
	began := time.Now()
	g.refresh(thorough)
	for attempt := 1; ; attempt++ {
		dump := &model.Dump{Time: g.now(), Detail: request.Detail, Settled: true}
		entries, readAny := g.readMembers(request)
		// The objects are sized before the second look, so that it covers them too.
		holdings := g.collectObjects(dump, entries)
		if readAny {
			dump.Settled = g.stayedStill(entries)
		}
		if dump.Settled || attempt == maxAttempts || !request.Fresh && time.Since(began) > retryWindow {
			g.complete(dump, entries, holdings)
			if request.Exclusive && request.Detail == model.Detailed && g.hasOutsideFamily(dump) {
				g.measureExclusive(dump, entries)
			}
			return dump
		}
		g.reshaped = true
	}
}

func (g *Group) readMembers(request Request) (entries []entry, readAny bool) {
	deep := request.Detail > model.Background
	everyone := request.Fresh || g.reshaped
	if everyone {
		g.electOwners()
	}
	sharersChanged := false
	for _, m := range g.members {
		sharersChanged = sharersChanged || m.measurable() && m.borrows == nil && m.sharesPages() && m.hasChanged()
	}
	if deep {
		g.reshaped = false
	}
	now := g.now()
	entries = make([]entry, 0, len(g.members))
	for _, m := range g.members {
		if !m.measurable() {
			continue
		}
		if deep && !m.hidden && m.borrows == nil {
			if everyone || m.hasChanged() || sharersChanged && m.sharesPages() || m.isOutdated(request.Detail, now) {
				g.readDeeply(m, request.Detail)
				readAny = true
			}
			g.scanDescriptors(m, request.Fresh)
		}
		entries = append(entries, entry{member: m, id: m.proc.ID, anonymous: m.anonymous(), carried: !deep})
	}
	return entries, readAny
}

// stayedStill looks at every process again, and reports whether anything
// happened that could have shifted the sum.
func (g *Group) stayedStill(entries []entry) bool {
	newest := g.lastID
	g.refresh(thorough)
	var total int64
	for _, e := range entries {
		if e.borrows == nil {
			total += max(0, e.anonymous-e.borneByOthers)
		}
	}
	material := max(smallChange, total/200)

	still := true
	for i := range entries {
		switch e := &entries[i]; {
		case e.gone():
			still = still && e.anonymous < material
		case e.borrows == nil && e.anonymous-e.member.anonymous() >= material:
			e.carried, still = true, false
		}
	}
	for _, m := range g.members {
		// A new fork takes a part of its parent's share along.
		if m.proc.ID > newest && m.measurable() && m.borrows == nil && m.borneByOthers >= material {
			still = false
		}
	}
	return still
}

// complete fills in the dump's processes.
func (g *Group) complete(dump *model.Dump, entries []entry, holdings [][]model.Holding) {
	dump.Processes = make([]model.Process, len(entries))
	for i := range entries {
		dump.Processes[i] = entries[i].process(dump.Detail)
		if !entries[i].gone() {
			dump.Processes[i].Holdings = holdings[i]
		}
	}
	dump.Cgroup = g.readCgroup()
	g.calibrate(dump, entries)
}

// RestartPeaks begins the next period of each process's peak RSS. It is for after a
// dump that is kept.
func (g *Group) RestartPeaks() {
	for _, m := range g.members {
		if g.options.ResetPeak && m.measurable() {
			_ = os.WriteFile(m.dir+"/clear_refs", []byte("5"), 0)
			g.readStatus(m)
		}
		m.peakRSS = m.status.RSS.OrZero()
	}
}

func (e *entry) process(detail model.Detail) model.Process {
	process := model.Process{Proc: e.id, Observer: e.helper}
	switch {
	case e.gone():
		process.Gone, process.Missing = true, "exited during the dump"
		if e.proc.ID != e.id {
			process.Missing = "called exec during the dump"
		}
		return process
	case e.hidden:
		process.Missing = hiddenReason
		return process
	case e.borrows != nil:
		process.Borrows = e.borrows.proc.ID
		e.status.CopyTo(&process.Counters)
	case e.carried || e.reading == nil || e.reading.failure != "":
		e.status.CopyTo(&process.Counters)
		process.BorneByOthers = model.Known(e.borneByOthers)
		if e.reading != nil {
			process.Missing = e.reading.failure
		}
	default:
		process.Counters = e.reading.counters
		e.reading.status.CopyTo(&process.Counters)
		process.RSS = e.reading.counters.RSS // of the same moment as PSS
		if detail == model.Detailed {
			process.Maps = e.reading.maps
		}
	}
	process.PeakRSS = model.Known(max(e.peakRSS, process.RSS.OrZero()))
	process.CPUTime = model.Known(e.cpuTime)
	process.FaultCount = model.Known(e.stat.FaultCount)
	process.ThreadCount = model.Known(int64(e.stat.ThreadCount))
	e.requested.Mark(&process)
	return process
}
