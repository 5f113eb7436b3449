package linux

import (
	"context"
	"os"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/memcensus/memcensus/internal/analysis/footprint"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/source"
)

const (
	maxAttempts = 4
	// retryWindow is how long after its start a dump may still begin again.
	retryWindow = 250 * time.Millisecond
	// smallChange is the least that can unsettle a dump. Below it, the helpers
	// that a shell script starts would keep any dump from settling.
	smallChange = 1 << 20
	// materialPart is the part of the footprint that a change must reach too.
	materialPart = 200
	// looksPerBatch is how many processes a dump looks at before it lets a poll in.
	looksPerBatch = 128
)

// entry is a copy of a member as it stood when it was read, so that polls can go on with the live one.
type entry struct {
	member
	live *member
	time time.Duration
	// isRead is true if this dump walked its page tables, and carried if its values are to come from the cheap counters.
	isRead, carried bool
	gone            bool
}

// attempt is one pass of a dump over the group, which is repeated if a process changes meanwhile.
type attempt struct {
	*Group
	source.DumpRequest
	lock    sync.Locker
	dump    *model.Dump
	entries []entry
	// newest is the last proc from before it began.
	newest model.ProcessID
	// sandboxTotal is what the whole of a gVisor sandbox held, and ownRSS our size, if the dump is a deep one.
	sandboxTotal, ownRSS int64
}

// Dump implements source.Platform.
//
// Processes are read one after another. When one exits, calls exec or unmaps
// shared pages in the meantime, the shares of those read later grow, and the
// sum can be several times too high. So all are looked at again afterwards, and
// the dump is repeated if one changed. At the last attempt such processes are
// left out or cut down to their new size, so the sum can only err low.
func (g *Group) Dump(_ context.Context, request source.DumpRequest, lock sync.Locker) (*model.Dump, *footprint.Footprint, error) {
	began := time.Now()
	a := &attempt{Group: g, DumpRequest: request, lock: lock}
	a.lookAtAll()
	for count := 1; ; count++ {
		a.dump, a.newest = &model.Dump{Time: g.now(), Detail: request.Detail, Settled: true}, g.lastID
		a.readMembers()
		// The objects are sized before the second look, so that it covers them too.
		var holdings [][]model.Holding
		var sizes objectSizes
		a.dump.Margin = g.sandbox.margin
		a.unlocked(func() {
			if procfs.IsGVisor() && a.Detail > model.Background {
				a.sandboxTotal, a.dump.Margin = g.reader.fitToSandbox(a.entries)
				a.ownRSS = g.reader.files.readOwnRSS()
			}
			holdings, sizes = g.reader.collectObjects(a.dump, a.entries)
		})
		if slices.ContainsFunc(a.entries, func(e entry) bool { return e.isRead }) {
			a.lookAtAll()
		}
		a.dump.Settled = a.stayedStill()
		a.keepReadings()
		if a.dump.Settled || count == maxAttempts || !request.Fresh && time.Since(began) > retryWindow {
			return a.dump, a.complete(holdings, sizes), nil
		}
		g.reshaped = true
	}
}

func (a *attempt) unlocked(work func()) {
	a.lock.Unlock()
	defer a.lock.Lock()
	work()
}

// lookAtAll is a thorough refresh that lets polls in.
func (a *attempt) lookAtAll() {
	for i, m := range slices.Clone(a.members) {
		if i%looksPerBatch == looksPerBatch-1 {
			a.unlocked(runtime.Gosched)
		}
		if a.byPID[m.proc.PID] == m {
			a.observe(m, m.running())
		}
	}
	a.searchAfterLooks(thorough)
}

func (a *attempt) readMembers() {
	deep := a.Detail > model.Background
	everyone := a.Fresh || a.reshaped || procfs.IsGVisor()
	if everyone {
		a.chooseOwners()
	}
	sharersChanged := slices.ContainsFunc(a.members, func(m *member) bool {
		return m.measurable() && m.borrows == nil && m.sharesPages() && m.hasChanged()
	})
	if deep {
		a.reshaped = false
	}
	a.entries = make([]entry, 0, len(a.members))
	for _, m := range slices.Clone(a.members) {
		if m.measurable() && a.now()-a.dump.Time > source.TimeGrain {
			a.observe(m, false)
		}
		if !m.measurable() || m.proc.ID > a.newest {
			continue
		}
		e := entry{live: m, carried: !deep, time: a.now()}
		readable := deep && !m.hidden && m.borrows == nil
		e.isRead = readable && (everyone || m.hasChanged() || sharersChanged && m.sharesPages() || m.isOutdated(a.Detail, e.time))
		if e.isRead {
			a.redescribe(m)
		}
		e.member = *m
		scan := readable && e.descriptors.isDue(e.activity, e.time, a.Fresh)
		if e.isRead || scan {
			a.unlocked(func() {
				if e.isRead {
					a.reader.readDeeply(&e.member, a.Detail)
					e.time = e.reading.time
				}
				if scan {
					a.reader.scanDescriptors(&e.member)
				}
			})
		}
		a.entries = append(a.entries, e)
	}
}

// stayedStill reports whether anything has happened since the reads that could have shifted the sum.
func (a *attempt) stayedStill() bool {
	var total int64
	for i := range a.entries {
		if e := &a.entries[i]; e.borrows == nil {
			total += max(0, e.anonymous()-e.borneByOthers)
		}
	}
	material := max(smallChange, total/materialPart)

	still := true
	for i := range a.entries {
		e := &a.entries[i]
		e.gone = e.live.proc.ID != e.proc.ID || !e.live.measurable()
		switch {
		case e.gone:
			still = still && e.anonymous() < material
		case e.borrows == nil && e.anonymous()-e.live.anonymous() >= material:
			e.carried, still = true, false
		}
	}
	for _, m := range a.members {
		// A new fork takes a part of its parent's share along.
		if m.proc.ID > a.newest && m.measurable() && m.borrows == nil && m.borneByOthers >= material {
			still = false
		}
	}
	return still
}

// keepReadings hands the live members what was learnt, all at once, so that no poll adds up old and new.
func (a *attempt) keepReadings() {
	for i := range a.entries {
		e := &a.entries[i]
		if e.gone {
			continue
		}
		m := e.live
		m.descriptors, m.helper = e.descriptors, e.helper
		if e.isRead {
			before := m.share()
			m.reading, m.measured, m.lendable = e.reading, e.measured, 0
			m.correct(m.share() - before)
		}
		if e.carried {
			e.status, e.stat, e.cpuTime, e.time = m.status, m.stat, m.cpuTime, a.now()
		}
		e.peakRSS, e.requested, m.reportedPeak = m.peakRSS, m.requested, m.peakRSS
	}
}

// complete fills in the dump's processes.
func (a *attempt) complete(holdings [][]model.Holding, sizes objectSizes) (total *footprint.Footprint) {
	dump := a.dump
	dump.Processes = make([]model.ProcessSample, len(a.entries))
	for i := range a.entries {
		dump.Processes[i] = a.entries[i].process(dump.Detail)
		if !a.entries[i].gone {
			dump.Processes[i].Holdings = holdings[i]
		}
	}
	exclusive := a.Exclusive && a.Detail == model.Detailed && !procfs.IsGVisor() && a.mayShareWithOutsiders(dump)
	a.unlocked(func() {
		dump.Cgroup = a.reader.readCgroup(a.selection, a.entries)
		if exclusive {
			measureExclusive(dump, a.entries)
		}
		total = footprint.Measure(dump)
		a.stamp(total)
	})
	a.calibrate(total)
	if a.sandboxTotal > 0 {
		a.sandbox = sandbox{besideTarget: a.sandboxTotal - total.Total, ownRSS: a.ownRSS, margin: dump.Margin}
	}
	a.sizes, a.isCalibrated = sizes, true
	if location := a.reader.cgroup.location; dump.Cgroup != nil && location != a.peakLocation {
		a.peakLocation, a.cgroupPeak = location, CgroupPeak{Location: location}
	}
	return total
}

// stamp dates the dump by its average byte, and each process by how far it lies from that.
func (a *attempt) stamp(total *footprint.Footprint) {
	var delay float64
	for i := range a.entries {
		delay += float64(a.entries[i].time-a.dump.Time) * float64(total.Shares[i].Bytes().OrZero())
	}
	a.dump.Time += time.Duration(delay / float64(max(1, total.Total)))
	for i := range a.entries {
		a.dump.Processes[i].ReadAfter = (a.entries[i].time - a.dump.Time).Truncate(source.TimeGrain)
	}
}

// calibrate tells the members their part of the shared memory in a dump.
func (a *attempt) calibrate(total *footprint.Footprint) {
	for i := range a.entries {
		m, share := a.entries[i].live, &total.Shares[i]
		if m.proc.ID != a.entries[i].proc.ID {
			continue
		}
		m.correct(share.Shared() - m.sharedShare)
		m.sharedShare, m.unsizedShare = share.Shared(), 0
		for _, part := range share.Objects {
			if !part.Object.Size.IsKnown() {
				m.unsizedShare += part.Bytes
			}
		}
	}
}

// RestartPeaks begins the next period of each process's peak RSS. It is for after a
// dump that is kept.
func (g *Group) RestartPeaks() {
	for _, m := range g.members {
		if g.selection.ResetPeak && m.measurable() {
			g.observe(m, false)
			_ = os.WriteFile(m.dir+"/clear_refs", []byte("5"), 0)
			m.status.HighWaterRSS, m.last.highWater = m.status.RSS, m.last.rss
		}
		if m.peakRSS <= m.reportedPeak {
			m.peakRSS = m.status.RSS.OrZero()
		}
	}
}

func (e *entry) process(detail model.Detail) model.ProcessSample {
	process := model.ProcessSample{Proc: e.proc.ID, Observer: e.helper}
	switch {
	case e.gone:
		process.Gone, process.Missing = true, "exited during the dump"
		if e.live.proc.ID != e.proc.ID {
			process.Missing = "called exec during the dump"
		}
		return process
	case e.hidden:
		process.Missing = hiddenReason()
		return process
	case e.borrows != nil:
		process.Borrows = e.borrows.proc.ID
		e.status.CopyTo(&process.Counters)
	case e.carried || e.reading == nil || e.reading.failure != "":
		e.status.CopyTo(&process.Counters)
		least, _ := e.anonymousRange()
		process.BorneByOthers = model.Known(e.borneByOthers + e.anonymous() - least)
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
	if !e.stat.IsDerived {
		process.FaultCount = model.Known(e.stat.FaultCount)
	}
	process.ThreadCount = model.Known(int64(e.stat.ThreadCount))
	e.requested.Mark(&process)
	return process
}
