package linux

import (
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/source"
)

// shortestRatePeriod keeps two looks in quick succession from giving a wild rate of faults.
const shortestRatePeriod = 50 * time.Millisecond

// look holds the counters of a process, as its status showed them at one time.
type look struct {
	time                        time.Duration
	highWater, rss, file, shmem int64
	faults                      int64
	share                       int64
	threads                     int
	// heldBack is how far the RSS of stat was from that of status.
	heldBack int64
}

// evidence is what the kernel's counters tell of a process between two looks.
type evidence struct {
	// isWeighed is false until beginEvidence.
	isWeighed bool
	last      look
	// since gathers what the looks after the last poll have shown.
	since source.Share
	// faultRate is its recent faults a second that did not make it grow.
	faultRate float64
	// hidingMark is a high-water mark from before the recording, below which a spike leaves no trace.
	hidingMark int64
	// sharedGain is the shared memory that it has come to map, with the faults that this took.
	sharedGain rise
	// sharedLost is the part of that which has gone since it last rose. Unmapping can outlast a poll.
	sharedLost int64
	// mappedWrites is what it had written to mapped files when that was last asked.
	mappedWrites int64
	// mostReach is the highest Share.Reach so far.
	mostReach int64
}

func (m *member) share() int64 { return m.privateEstimate() + m.sharedShare }

func (g *Group) lookAt(m *member) look {
	s := &m.status
	heldBack := s.RSS.OrZero() - m.stat.RSSPages*pageSize
	return look{
		time: g.now(), highWater: s.HighWaterRSS.OrZero(), rss: s.RSS.OrZero(),
		file: s.RSSFile.OrZero(), shmem: s.RSSShmem.OrZero(), faults: m.stat.FaultCount, share: m.share(),
		threads: m.stat.ThreadCount, heldBack: max(heldBack, -heldBack),
	}
}

// beginEvidence takes the first look at a member. All that a process has done counts, if it was born during the recording.
func (g *Group) beginEvidence(m, parent *member) {
	now := g.lookAt(m)
	switch {
	case !g.following || m.proc.StartTicks < g.startTicks:
		m.last, m.hidingMark, m.childFaults = now, now.highWater, m.stat.ChildFaultCount
		m.since.Low, m.since.IsOld = now.share, true
	case m.proc.Forked && parent != nil:
		// It began with its parent's pages, and so with a high-water mark.
		inherited := max(parent.last.rss-parent.last.file, m.borneByOthers)
		m.last = look{time: now.time, highWater: parent.last.highWater, rss: inherited}
	case m.proc.Forked:
		m.last = now
	}
	m.isWeighed = true
	if m.measurable() {
		g.weigh(m)
	}
}

// weigh compares a fresh status with the last look.
func (g *Group) weigh(m *member) {
	if !m.isWeighed {
		return
	}
	before, now := m.last, g.lookAt(m)
	m.last = now
	if !m.isCounted() {
		return
	}
	isSpike := now.highWater > before.highWater && now.highWater-now.rss > leastRise
	if isSpike {
		// The faults were read first, and may lack the spike's.
		if stat, err := g.files.readStat(procDir(m.proc.PID)); err == nil {
			now.faults = stat.FaultCount
		}
	}
	faults := max(0, now.faults-before.faults)
	// What it maps now of files and shared memory is known to be that.
	known := before.rss + max(0, now.file-before.file) + max(0, now.shmem-before.shmem)
	top := rise{bytes: now.highWater - known, faults: faults}
	reach := m.grown(before, min(top.bytes, faults*pageSize))
	m.since.Low = min(m.since.Low, now.share, max(0, now.share-faults*pageSize))
	m.noteReach(reach, faults)
	m.since.Proven.Raise(now.share, model.SeenByPoll)

	var unseen int64
	switch {
	case isSpike:
		unseen = g.weighRise(m, before, top, model.HighWaterMark, g.readMappedWrites)
	case now.highWater > before.highWater && top.mayBeHuge():
		g.hugeFaults() // these are accounted for, and must not explain a later rise
	case now.highWater == m.hidingMark:
		gain := g.excessFaults(m, before, faults)*pageSize - fileFaultAllowance
		m.since.Possible.Raise(min(reach, m.grown(before, gain)), model.PageFaults)
	}
	if hidden := g.counters.markError(before); hidden > 0 && !isSpike {
		// A burst within the counters' error leaves no mark.
		gain := min(hidden, g.excessFaults(m, before, faults)*pageSize-fileFaultAllowance)
		m.since.Possible.Raise(m.grown(before, gain), model.CounterError)
	}
	g.weighShared(m, before, now.shmem, max(0, faults-max(0, now.rss-known)/pageSize), unseen)
	if elapsed := max(now.time-before.time, shortestRatePeriod); before.time > 0 {
		m.faultRate = (m.faultRate + float64(max(0, faults-max(0, now.rss-before.rss)/pageSize))/elapsed.Seconds()) / 2
	}
}

func (m *member) noteReach(reach, faults int64) {
	m.since.Reach, m.mostReach = max(m.since.Reach, reach), max(m.mostReach, reach)
	m.since.Faulted += faults * pageSize
}

// grown returns a share after a gain in private memory, of which our own requests may explain a part.
func (m *member) grown(before look, gain int64) int64 {
	private, gain := max(0, before.rss-before.file-before.shmem), withPageTables(max(0, gain))
	return before.share + gain - (m.requested.Of(private+gain) - m.requested.Of(private))
}

// excessFaults returns the faults since a look that are beyond the process's usual rate.
func (g *Group) excessFaults(m *member, before look, faults int64) int64 {
	const margin = 2 // times the usual rate
	return faults - int64(margin*m.faultRate*(g.now()-before.time).Seconds())
}

// weighRise notes a high-water mark that no look saw, and returns the gain that it proves.
func (g *Group) weighRise(m *member, before look, top rise, how model.Evidence, mappedWrites func(*member) int64) int64 {
	top.bytes -= g.overhead
	if top.mayBeHuge() {
		top.hugeFaults = g.hugeFaults()
	}
	least, most := top.anonymousWithin(g.counters.markError(before))
	if least > leastRise {
		// Writing to a mapped file, or to shared memory that is already counted, takes a fault a page too.
		total := mappedWrites(m)
		least -= max(0, total-m.mappedWrites)
		m.mappedWrites = total
		if before.shmem > 0 || len(m.descriptors.open) > 0 || before.share == 0 {
			least -= max(0, g.sizes.known()-before.shmem)
		}
	}
	m.since.Proven.Raise(m.grown(before, least), how)
	m.since.Possible.Raise(m.grown(before, most), how)
	return max(0, least)
}

// weighShared notes shared memory that came and went while no dump learnt of it. unseen is a gain on top of it.
func (g *Group) weighShared(m *member, before look, now, faults, unseen int64) {
	if now == before.shmem {
		return
	}
	gain := &m.sharedGain
	gain.bytes, gain.faults = gain.bytes+max(0, now-before.shmem), gain.faults+faults
	if now > before.shmem {
		m.sharedLost = 0
		return
	}
	written := gain.written()
	gone := min(before.shmem-now, written)
	*gain, m.sharedLost = rise{bytes: written - gone, faults: (written - gone) / pageSize}, m.sharedLost+gone
	if lost := m.sharedLost - g.overhead; lost > 0 && !m.mapsTwice {
		m.since.Proven.Raise(before.share+max(0, lost-max(g.sizes.known(), m.sharedShare))+unseen, model.SeenByPoll)
		m.since.Possible.Raise(before.share+min(lost, g.sizes.growth()), model.SeenByPoll)
	}
}

// weighEnd notes what a process takes with it that only a dump could have shown.
func (g *Group) weighEnd(m *member) {
	if m.isCounted() {
		m.noteUncounted()
		copied, _ := m.uncertainty()
		m.since.Possible.Raise(m.last.share+copied-fileFaultAllowance, model.PageFaults)
		g.weighShared(m, m.last, 0, 0, 0)
	}
}

func (g *Group) readMappedWrites(m *member) int64 {
	text, _ := g.files.read(m.dir + "/io")
	return procfs.MappedWrites(text)
}

// hugeCounter follows the machine's count of transparent huge pages that faults have made.
type hugeCounter struct {
	count, recent int64
	time          time.Duration
	poll          int
}

// hugeFaults returns how many there were since an earlier poll, at most a second ago.
func (g *Group) hugeFaults() int64 {
	if h := &g.huge; h.poll != g.pollCount || h.time == 0 {
		text, _ := g.files.read("/proc/vmstat")
		count := procfs.HugeFaults(text)
		*h = hugeCounter{count: count, recent: count - h.count, time: g.now(), poll: g.pollCount}
	}
	return g.huge.recent
}

// correct allows for a dump that has changed the estimate of a share. What was thought too high is lowered.
func (e *evidence) correct(by int64) {
	e.last.share += by
	s := &e.since
	for _, value := range []*int64{&s.Before, &s.Low, &s.Proven.Bytes, &s.Possible.Bytes, &s.Reach} {
		*value = max(0, *value+min(0, by))
	}
}

func (m *member) noteUncounted() {
	if uncounted := m.uncounted(); uncounted > 0 {
		m.since.Possible.Raise(m.share()+uncounted, model.CounterError)
	}
}

// takeShare returns what is known of a running member, and begins the next period.
func (m *member) takeShare() source.Share {
	m.noteUncounted()
	share := m.since
	share.Proc, share.Name, share.Type, share.Now, share.Lent = m.proc.ID, m.proc.Name, m.proc.Type, m.share(), m.lent()
	share.Low = min(share.Low, share.Now)
	m.since, m.last.share = source.Share{Before: share.Now, Low: share.Now, IsOld: true}, share.Now
	return share
}

// Allows reports whether a process's page faults, or for 0 all of them, ever allowed a size.
func (g *Group) Allows(id model.ProcessID, bytes int64) bool {
	for _, m := range g.members {
		if m.proc.ID == id {
			return m.mostReach >= bytes
		}
	}
	return id == 0 && g.mostReach >= bytes
}
