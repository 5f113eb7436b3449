package linux

import (
	"cmp"
	"slices"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/source"
)

// A process's last moments come after its last look, and a short one has no look at all. Their
// page faults still show: in the zombie, and then in the parent's sum for the children that it has reaped.

// startFaults is more than a small command takes from start to end.
const startFaults = 200

// reaping is a member's account of the faults of its children.
type reaping struct {
	// childFaults is the kernel's sum at the last poll, and explained the part of its next rise that looks have shown.
	childFaults, explained int64
	// reaped are the members that explained is made of, and isOverdue says that it has waited a poll.
	reaped    []*member
	isOverdue bool
	// switches is how often it had gone to sleep when its status was last read.
	switches int64
	// hasFinalCounts is true if it was seen as a zombie, and hasTail once those counts have been weighed.
	hasFinalCounts, hasTail bool
}

// tail is the unseen end of a process.
type tail struct {
	// proc is 0 if the process was never seen.
	proc   model.ProcessID
	before look
	rise   rise
	// allFaults adds those that may have been other short processes'.
	allFaults, lent int64
	// others is the least that the rest of the group held then.
	others int64
	time   time.Duration
}

// candidates are the tails that could have gone highest, by small pages and by huge ones.
type candidates struct {
	small, huge tail
	// fresh are those since the last poll.
	fresh []tail
}

func (m *member) takeFinalCounts(zombie *procfs.Stat) {
	m.stat.PPID, m.stat.FaultCount, m.stat.ChildFaultCount = zombie.PPID, zombie.FaultCount, zombie.ChildFaultCount
	m.hasFinalCounts = true
}

// noteReaped tells the parent which of the faults that it is about to be given are old.
func (g *Group) noteReaped(m *member) {
	parent := g.find(cmp.Or(m.stat.PPID, m.proc.PPID))
	weighed := m.last.faults
	if m.hasFinalCounts || m.observer { // an observer is never weighed, but its faults were seen
		weighed = max(weighed, m.stat.FaultCount)
	}
	if parent == nil && !m.hasFinalCounts && !g.accounts.isWhole() && m.isCounted() {
		m.since.IsLost, g.left = true, append(g.left, m)
	}
	if parent != nil {
		parent.explained += weighed + m.childFaults + m.explained
		parent.reaped, parent.isOverdue = append(append(parent.reaped, m.reaped...), m), false
	}
	m.reaped = nil
}

// settleChildren finds the faults of a member's reaped children that no look has shown.
func (g *Group) settleChildren(m *member) {
	unseen := m.stat.ChildFaultCount - m.childFaults - m.explained
	m.childFaults = m.stat.ChildFaultCount
	// The parent may have been read just before it reaped. One that ignores SIGCHLD never gets the faults.
	if unseen < 0 && !m.isOverdue {
		m.explained, m.isOverdue = -unseen, true
		return
	}
	if unseen > 0 {
		g.chargeChildren(m, unseen)
	}
	m.explained, m.reaped, m.isOverdue = 0, nil, false
}

// chargeChildren gives unseen faults to the largest child that was still running at its last look,
// or else to one that was never seen.
func (g *Group) chargeChildren(parent *member, faults int64) {
	forks := g.unseenForks(parent)
	var largest *member
	for _, child := range parent.reaped {
		if !child.hasFinalCounts && (largest == nil || child.last.share > largest.last.share) {
			largest = child
		}
	}
	share := source.Share{Proc: parent.proc.ID, Ended: true, Unnamed: true, Faulted: faults * pageSize}
	own := max(faults-startFaults*max(0, forks-1), min(faults, startFaults))
	if largest != nil {
		g.left = append(g.left, largest)
		g.noteTail(largest, own)
		largest.since.Faulted += (faults - own) * pageSize
	}
	// Beside a child that was seen, there may have been one that was not.
	if largest == nil || forks > 0 {
		g.candidates.fresh = append(g.candidates.fresh, tail{rise: rise{faults: own}, allFaults: faults})
		if !g.accounts.isWhole() {
			share.Reach = g.faultedIn(own)
			share.Possible.Raise(g.faultedIn(own)-fileFaultAllowance, model.PageFaults)
		}
		if largest != nil {
			share.Faulted = 0
		}
		g.shares = append(g.shares, share)
	}
}

// unseenForks returns how many descendants may have ended unseen. The pids that were given out include other
// programs', but a parent sleeps about once for each child that it waits for.
func (g *Group) unseenForks(parent *member) int64 {
	forks := max(0, g.search.forks) + g.search.earlierForks
	hadChildren := func(child *member) bool { return child.childFaults > 0 }
	if forks <= 1 || parent.stat.ThreadCount > 1 || slices.ContainsFunc(parent.reaped, hadChildren) {
		return forks
	}
	text, _ := g.files.read(parent.dir + "/status")
	switches, known := procfs.Switches(text).Get()
	if !known {
		return forks
	}
	recent := switches - parent.switches
	parent.switches = switches
	return min(forks, recent)
}

// faultedIn returns the most that some faults brought in. Under `run` huge pages are left to
// Largest, which is not misled by those of other programs.
func (g *Group) faultedIn(faults int64) int64 {
	if faults <= 0 || g.selection.Launched {
		return faults * pageSize
	}
	return faults*pageSize + min(faults, g.hugeFaults())*hugePageSize
}

// noteTail weighs the faults that a process took after its last look.
func (g *Group) noteTail(m *member, faults int64) {
	if faults <= 0 || !m.isCounted() {
		return
	}
	g.candidates.note(m, faults)
	m.noteReach(m.last.share, faults)
	if !g.accounts.isWhole() {
		unusual := g.faultedIn(g.excessFaults(m, m.last, faults))
		m.noteReach(m.grown(m.last, unusual), 0)
		m.since.Possible.Raise(m.grown(m.last, unusual-fileFaultAllowance), model.PageFaults)
	}
}

func (s *candidates) note(m *member, faults int64) {
	if m.isCounted() {
		s.fresh = append(s.fresh, tail{
			proc: m.proc.ID, before: m.last, rise: rise{faults: faults}, allFaults: faults, lent: m.lent(),
		})
	}
}

// reach is the highest RSS that its faults allow.
func (t *tail) reach() int64 { return t.before.rss + t.allFaults*pageSize }

// chooseCandidates keeps the fresh tails that beat the earlier ones. others is the least that the running members held.
func (g *Group) chooseCandidates(others int64) {
	s := &g.candidates
	for _, t := range s.fresh {
		t.others, t.time = others, (g.lastPoll+g.now())/2
		if g.selection.Launched {
			t.rise.hugeFaults = g.hugeFaults()
		}
		if t.reach() > s.small.reach() {
			s.small = t
		}
		if min(t.rise.hugeFaults, t.rise.faults) > min(s.huge.rise.hugeFaults, s.huge.rise.faults) {
			s.huge = t
		}
	}
	s.fresh = s.fresh[:0]
}

// Largest says what follows from the peak RSS that the kernel gives for the largest of all
// the processes that a command waited for. It names no process, so it goes to the likeliest.
func (g *Group) Largest(rss int64) (spikes []model.Spike) {
	if rss <= g.highestRSS+leastRise {
		return nil
	}
	if procfs.IsGVisor() {
		// With no page faults to tell what it was, all of the unseen rise may have come on top of the peak.
		bytes := g.highestPoll + rss - g.highestRSS
		return []model.Spike{{Time: g.lastPoll, Bytes: bytes, Possible: true, Evidence: model.ExitAccount}}
	}
	for _, t := range []tail{g.candidates.small, g.candidates.huge} {
		t.rise.bytes = rss - t.before.rss - g.overhead
		const leastFit, mostFit = 0.7, 1.25
		// Faults that just fit the size are hardly the sum of many processes'.
		if fit := float64(t.allFaults*pageSize) / float64(t.rise.bytes); fit > leastFit && fit < mostFit {
			t.rise.faults = t.allFaults
		}
		margin := g.counters.markError(t.before)
		least, _ := t.rise.anonymousWithin(margin)
		t.rise.faults = t.allFaults
		_, most := t.rise.anonymousWithin(margin)
		for i, gain := range []int64{least, most} {
			if gain <= 0 || i > 0 && most <= least+leastRise {
				continue
			}
			own := t.before.share + withPageTables(gain)
			total := model.Spike{Time: t.time, Bytes: t.others + own, Possible: i > 0, Evidence: model.ExitAccount}
			if t.proc == 0 {
				total.Unnamed = own
			} else {
				spike := total
				spike.Proc, spike.Bytes = t.proc, own-t.lent
				spikes = append(spikes, spike)
			}
			spikes = append(spikes, total)
		}
	}
	return spikes
}
