package linux

import (
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/target/helper"
)

func hiddenReason() string {
	return "unreadable, most likely through the hidepid option of /proc; " +
		procfs.Remedy(procfs.SysPtrace, "run as its user or as root")
}

// member is one process of the group. An ended one stays until it is reaped, so
// that its zombie is not found anew.
type member struct {
	proc  model.ProcessInfo
	pidfd descriptor // -1 if there is none
	// tid and dir name a thread that still has the address space.
	tid int
	dir string

	cpuTime  int64
	activity uint64 // counts the looks at which it had run
	stat     procfs.Stat
	status   procfs.Status
	counters rssCounters // how exact the two are
	hidden   bool
	loading  bool // exec has not finished
	leaving  bool // exit has begun
	observer bool // it is `memcensus ctl`, called from inside the group
	helper   bool // the target started it on our account

	// peakRSS is the highest RSS since the previous dump.
	peakRSS, reportedPeak int64
	borrows               *member
	baseline
	lending
	evidence
	reaping
	account account
	// firstID is that of its first program, so a child's is above its parent's.
	firstID model.ProcessID
	// requested is left out of its share.
	requested   source.Requested
	reading     *reading
	descriptors descriptorScan
	// When its children were last listed.
	walkedEpoch, walkedActivity uint64
	// Its state when the last Watch began.
	watchedActivity uint64
	watchedPages    int64
	// When its arguments were last read.
	describedActivity uint64
}

func (m *member) running() bool { return m.proc.Exit == nil }

// measurable reports whether it has an address space that is there to stay.
func (m *member) measurable() bool { return m.running() && !m.leaving && !m.observer }

// isCounted reports whether its memory is its own part of the footprint.
func (m *member) isCounted() bool { return m.borrows == nil && !m.helper && !m.observer }

func (m *member) anonymous() int64 {
	return m.status.RSSAnon.Or(m.status.RSS).OrZero() + m.status.Swap.OrZero()
}

func (m *member) release() {
	if m.pidfd >= 0 {
		m.pidfd.close()
		m.pidfd = -1
	}
}

// admit makes pid a member, unless it is one or is no program.
func (g *Group) admit(pid int, root bool) {
	if g.byPID[pid] != nil || g.ignored[pid] || helper.IsOurs(pid) {
		return
	}
	m := &member{tid: pid, dir: procDir(pid), activity: 1, counters: g.counters}
	var alive bool
	m.cpuTime, alive = cpuTime(pid)
	stat, err := g.files.readStat(m.dir)
	if err != nil && !alive || stat.KernelThread() || stat.Dead() && !g.following {
		return
	}
	m.pidfd = openPidfd(pid)
	m.hidden = err != nil
	m.proc = model.ProcessInfo{Image: model.Image{PID: pid}, PPID: stat.PPID, StartTicks: stat.StartTicks, Root: root}
	parent := g.byPID[stat.PPID]
	if parent != nil {
		m.proc.Parent = parent.proc.ID
	}
	g.members = append(g.members, m)
	g.byPID[pid], g.active = m, true

	g.beginImage(m, &stat)
	m.firstID = m.proc.ID
	g.search.forks--
	if !m.hidden {
		g.absorb(m, stat)
	}
	if m.proc.Forked && m.measurable() {
		g.settleInheritance(m, parent)
	}
	g.beginEvidence(m, parent)
}

// beginImage starts a new Proc for m.
func (g *Group) beginImage(m *member, stat *procfs.Stat) {
	m.proc.ID = g.NewProcessID()
	m.proc.Start, m.proc.Exit, m.proc.Inherited, m.proc.Type, m.proc.Args = 0, nil, model.Amount{}, "", nil
	if g.following {
		m.proc.Start = g.now()
	}
	m.loading = stat.InExec()
	m.proc.Forked = stat.Forked() && !m.loading
	m.proc.StartStack = 0
	m.tid, m.dir = m.proc.PID, procDir(m.proc.PID)
	m.stat, m.status = procfs.Stat{Name: stat.Name}, procfs.Status{}
	m.borrows, m.reading, m.peakRSS = nil, nil, 0
	m.baseline, m.descriptors = baseline{}, descriptorScan{}
	g.reshaped = true
	g.describe(m, stat)
	g.changed = append(g.changed, m.proc)
}

// observe brings a member up to date. Unless forced, it does nothing for one
// that has not run.
func (g *Group) observe(m *member, force bool) {
	cpu, alive := cpuTime(m.proc.PID)
	if cpu != m.cpuTime || !alive {
		m.cpuTime = cpu
		m.activity++
		g.active = true
	} else if !force {
		return
	}
	stat, err := g.files.readStat(procDir(m.proc.PID))
	switch {
	case err != nil && g.isHidden(m, err):
		m.hidden = true
	case err != nil || stat.StartTicks != m.proc.StartTicks && m.proc.StartTicks != 0:
		if m.running() {
			g.end(m, m.reapedExit())
		}
		g.drop(m)
	case m.running():
		m.hidden = false
		if m.hasExeced(&stat) {
			g.followExec(m, &stat)
		}
		// What it has freed may have reached the counters of status, and not yet those of stat.
		if force && m.counters.isSummed && m.counters.worstError(stat.ThreadCount) > 0 {
			m.stat.RSSPages = -1
		}
		g.absorb(m, stat)
	}
}

func (g *Group) followExec(m *member, stat *procfs.Stat) {
	g.end(m, model.Exit{Exec: true})
	g.candidates.note(m, stat.FaultCount-m.last.faults)
	g.takeLastShare(m)
	m.evidence = evidence{isWeighed: true, last: look{time: g.now(), faults: m.last.faults}, mappedWrites: m.mappedWrites}
	g.beginImage(m, stat)
}

// isHidden tells hidepid, which may answer "no such file", from a process that
// is gone.
func (g *Group) isHidden(m *member, err error) bool {
	if isDenied(err) {
		return true
	}
	_, alive := cpuTime(m.proc.PID)
	return alive
}

func (m *member) hasExeced(stat *procfs.Stat) bool {
	if m.loading {
		return false
	}
	return stat.InExec() || m.proc.Forked && !stat.Forked() && !stat.IsDerived ||
		stat.StartStack != 0 && m.proc.StartStack != 0 && stat.StartStack != m.proc.StartStack
}

// absorb updates a member from a fresh stat, and reads status if memory has changed.
func (g *Group) absorb(m *member, stat procfs.Stat) {
	if stat.Dead() {
		g.rename(m, stat.Name)
		g.end(m, m.zombieExit(&stat))
		m.takeFinalCounts(&stat)
		return
	}
	m.leaving = stat.VirtualSize == 0 || stat.Exiting()
	if m.leaving && stat.ThreadCount > 1 {
		m.leaving = !g.findLiveThread(m, &stat)
	}
	if m.leaving {
		g.rename(m, stat.Name)
		return
	}
	hasLoaded := !stat.InExec() && (m.loading || m.proc.StartStack == 0 && stat.StartStack != 0)
	if stat.Name != m.stat.Name || hasLoaded {
		m.loading = stat.InExec()
		g.describe(m, &stat)
		g.changed = append(g.changed, m.proc)
	}
	unchanged := stat.RSSPages == m.stat.RSSPages && stat.FaultCount == m.stat.FaultCount &&
		stat.VirtualSize == m.stat.VirtualSize
	m.stat = stat
	if !unchanged {
		g.readStatus(m)
	}
}

// findLiveThread handles a process whose main thread has left while others run
// on. Its memory then shows only under task/.
func (g *Group) findLiveThread(m *member, stat *procfs.Stat) bool {
	tids, _ := g.files.listNumbers(procDir(m.proc.PID) + "/task")
	for _, tid := range tids {
		dir := threadDir(m.proc.PID, tid)
		if thread, err := g.files.readStat(dir); err == nil && !thread.Exiting() && thread.VirtualSize > 0 {
			m.tid, m.dir = tid, dir
			stat.VirtualSize, stat.RSSPages = thread.VirtualSize, thread.RSSPages
			stat.StartCode, stat.StartStack = thread.StartCode, thread.StartStack
			return true
		}
	}
	return false
}

func (g *Group) readStatus(m *member) {
	text, err := g.files.read(m.dir + "/status")
	status := procfs.ParseStatus(text)
	if err != nil || !status.RSS.IsKnown() {
		m.leaving = true
		return
	}
	// The kernel's peak covers the process's whole life, so it says something
	// about the time since the last look only if it has risen.
	if status.HighWaterRSS != m.status.HighWaterRSS {
		m.peakRSS = max(m.peakRSS, status.HighWaterRSS.OrZero())
	}
	m.peakRSS = max(m.peakRSS, status.RSS.OrZero())
	g.highestRSS = max(g.highestRSS, status.HighWaterRSS.Or(status.RSS).OrZero())
	m.status = status
	if m.stat.ChildFaultCount == m.childFaults {
		m.switches = procfs.Switches(text).OrZero()
	}
	g.weigh(m)
}

func (g *Group) end(m *member, exit model.Exit) {
	exit.Time = g.now()
	if m.status.RSS.IsKnown() {
		exit.Footprint = model.Known(m.share())
		exit.PeakRSS = m.status.HighWaterRSS
		g.weighEnd(m)
	}
	m.stopBorrowing()
	if !exit.Exec {
		g.left = append(g.left, m)
	}
	m.proc.Exit = &exit
	m.reading = nil
	g.changed = append(g.changed, m.proc)
	g.reshaped = true
	g.search.epoch++ // its children have a new parent
}

func (g *Group) drop(m *member) {
	m.release()
	delete(g.byPID, m.proc.PID)
	g.dropped[m.proc.PID] = m
}

func (m *member) reapedExit() model.Exit {
	if status, ok := reapedStatus(m.pidfd); ok {
		return exitWith(status)
	}
	return model.Exit{}
}

func (m *member) zombieExit(stat *procfs.Stat) model.Exit {
	// To one who may not inspect the process, stat shows a status of 0.
	if stat.WaitStatus == 0 && (stat.IsDerived || m.proc.StartStack == 0 && unix.Geteuid() != 0) {
		return model.Exit{}
	}
	return exitWith(unix.WaitStatus(stat.WaitStatus))
}

func exitWith(status unix.WaitStatus) model.Exit {
	if status.Signaled() {
		return model.Exit{Signal: int(status.Signal())}
	}
	return model.Exit{Code: model.Known(int64(status.ExitStatus()))}
}

// Ended records the status of a process that we are about to reap.
func (g *Group) Ended(pid int, status syscall.WaitStatus) {
	if m := g.byPID[pid]; m != nil && m.running() {
		// A last exec may still be unnoticed.
		stat, err := g.files.readStat(procDir(pid))
		if err == nil && m.hasExeced(&stat) {
			g.followExec(m, &stat)
		}
		g.end(m, exitWith(unix.WaitStatus(status)))
		if err == nil {
			m.takeFinalCounts(&stat)
		}
	}
	g.admit(pid, false)
}
