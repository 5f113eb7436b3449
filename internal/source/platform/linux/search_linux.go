package linux

import (
	"bytes"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/memcensus/memcensus/internal/procfs"
)

// effort says how hard refresh looks.
type effort int

const (
	// quick looks only at processes that have run.
	quick effort = iota
	// thorough also notices reclaimed pages, and children that were given to an
	// idle parent.
	thorough
)

// search remembers when it last made sense to look for new processes.
type search struct {
	// epoch rises when a process may have been born or given a new parent.
	epoch   uint64
	lastPID int64
	// again covers a fork that had taken its pid but was not visible yet.
	again bool
	// nonMembers holds when each process outside an open target was first seen.
	nonMembers          map[int]time.Duration
	targetEpoch         uint64
	anyRanSinceThorough bool
	// forks counts the pids that were given out since the last poll and went to no member,
	// and earlierForks those of the poll before.
	forks, earlierForks int64
}

// ownChildren names the list that has our orphans: they go to the first thread of
// their subreaper.
func ownChildren() string { return threadDir(os.Getpid(), os.Getpid()) + "/children" }

// hasChildrenFiles is false on kernels built without CONFIG_PROC_CHILDREN.
var hasChildrenFiles = sync.OnceValue(func() bool {
	_, err := os.Stat(ownChildren())
	return err == nil
})

// refresh brings the members up to date and finds new ones.
func (g *Group) refresh(effort effort) {
	for _, m := range g.members {
		g.observe(m, effort == thorough && m.running())
	}
	g.searchAfterLooks(effort)
}

func (g *Group) searchAfterLooks(effort effort) {
	anyRan := slices.ContainsFunc(g.members, func(m *member) bool { return m.activity != m.walkedActivity })
	g.forgetReaped()
	if !anyRan && effort == quick && !g.search.again && !g.selection.Open() {
		return
	}
	g.noteForks()
	g.search.anyRanSinceThorough = g.search.anyRanSinceThorough || anyRan
	known := len(g.members)
	if effort == thorough || g.search.targetEpoch != g.search.epoch {
		g.search.targetEpoch = g.search.epoch
		g.findTargets(effort)
	}
	// An idle process gains a child only if another one runs, whatever the rest of
	// the machine is forking.
	if g.selection.Cgroup == "" && !g.selection.All && (g.search.anyRanSinceThorough || len(g.members) > known) {
		g.findDescendants(effort)
	}
	if effort == thorough {
		g.search.anyRanSinceThorough = false
	}
}

// noteForks advances the epoch if anyone in our pid namespace has forked. The
// last field of loadavg is the most recent pid.
func (g *Group) noteForks() {
	text, _ := g.files.read("/proc/loadavg")
	lastPID, _ := strconv.ParseInt(string(bytes.TrimSpace(text[bytes.LastIndexByte(text, ' ')+1:])), 10, 64)
	moved := lastPID != g.search.lastPID || lastPID == 0
	if g.search.lastPID > 0 {
		g.search.forks += max(0, lastPID-g.search.lastPID)
	}
	if moved || g.search.again {
		g.search.epoch++
		g.search.lastPID = lastPID
	}
	g.search.again = moved
}

func (g *Group) findTargets(effort effort) {
	switch {
	case g.selection.Launched:
		g.admitListed(ownChildren())
	case g.selection.Cgroup != "":
		g.followCgroup()
	case g.selection.Open():
		g.scanForTargets(effort)
	}
}

// nameWatchPeriod is how long a new process's name is watched, since a fork soon calls exec.
const nameWatchPeriod = time.Second

// scanForTargets looks through /proc. A quick scan reads only the young processes.
func (g *Group) scanForTargets(effort effort) {
	pids, _ := g.files.listNumbers("/proc")
	now, nonMembers := g.now(), make(map[int]time.Duration, len(g.search.nonMembers))
	for _, pid := range pids {
		if g.byPID[pid] != nil {
			continue
		}
		since, known := g.search.nonMembers[pid]
		if !known {
			since = now
		}
		if (effort == thorough || now-since < nameWatchPeriod) && (g.selection.All || g.nameMatches(pid)) {
			g.admit(pid, false)
		}
		nonMembers[pid] = since
	}
	g.search.nonMembers = nonMembers
}

func (g *Group) nameMatches(pid int) bool {
	stat, err := g.files.readStat(procDir(pid))
	if err != nil {
		return false
	}
	matches := g.selection.Chooses
	if matches == nil {
		matches = func(_ int, name string) bool { return g.selection.Name.MatchString(name) }
	}
	return matches(pid, stat.Name) ||
		len(stat.Name) == commLength && matches(pid, fullName(stat.Name, g.readArguments(procDir(pid))))
}

func (g *Group) findDescendants(effort effort) {
	scan := false
	// The list grows as children are admitted, and they are walked in turn.
	for i := 0; i < len(g.members); i++ { //nolint:intrange // see above
		m := g.members[i]
		ran, forks := m.activity != m.walkedActivity, m.walkedEpoch != g.search.epoch
		if effort == quick && (!ran || !forks) || !ran && !forks {
			continue
		}
		m.walkedEpoch, m.walkedActivity = g.search.epoch, m.activity
		switch {
		case !hasChildrenFiles():
			scan = true
		case m.running():
			g.admitChildren(m)
		}
	}
	if scan {
		g.admitByParent()
	}
}

// admitChildren reads every thread's list, since each shows only its own children.
func (g *Group) admitChildren(m *member) {
	tids := []int{m.proc.PID}
	if m.stat.ThreadCount > 1 {
		tids, _ = g.files.listNumbers(procDir(m.proc.PID) + "/task")
	}
	for _, tid := range tids {
		g.admitListed(threadDir(m.proc.PID, tid) + "/children")
	}
}

func (g *Group) admitListed(path string) {
	text, _ := g.files.read(path)
	for _, pid := range procfs.ParsePIDs(text) {
		g.admit(pid, false)
	}
}

// admitByParent reads the parent of every process on the machine.
func (g *Group) admitByParent() {
	children := map[int][]int{}
	pids, _ := g.files.listNumbers("/proc")
	for _, pid := range pids {
		if g.byPID[pid] != nil {
			continue
		}
		if stat, err := g.files.readStat(procDir(pid)); err == nil {
			children[stat.PPID] = append(children[stat.PPID], pid)
		}
	}
	if g.selection.Launched {
		for _, pid := range children[os.Getpid()] {
			g.admit(pid, false)
		}
	}
	for i := 0; i < len(g.members); i++ { //nolint:intrange // the list grows
		for _, pid := range children[g.members[i].proc.PID] {
			g.admit(pid, false)
		}
	}
}
