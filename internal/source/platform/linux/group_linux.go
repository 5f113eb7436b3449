package linux

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/target"
	"github.com/memcensus/memcensus/internal/target/live"
)

var _ interface {
	source.Platform
	source.Poller
	source.Parent
	source.Guard
} = (*Group)(nil)

// Group is the source.Platform of Linux: the set of processes that are being measured.
type Group struct {
	selection Selection
	start     time.Time
	files     files

	members []*member // in the order found, so parents come before their children
	byPID   map[int]*member
	ignored map[int]bool
	lastID  model.ProcessID
	// following is false while the processes that already ran are being found.
	following bool
	// active is true if a member has run or joined since the last poll began.
	active  bool
	changed []model.ProcessInfo
	// reshaped is true if a process has come, gone or called exec since the
	// rollups were last read, which shifts everyone's proportional sizes.
	reshaped bool

	// startTicks is the start in the unit of a process's StartTicks.
	startTicks uint64
	// overhead is the memory that our profilers may fill in any process, which no spike includes.
	overhead int64

	isCalibrated bool
	counters     rssCounters
	sandbox      sandbox

	search       search
	reader       reader
	sizes        objectSizes
	targetCgroup procfs.CgroupLocation

	// Since the last poll: the members that have ended, those that were reaped, and the shares of programs that are gone.
	left    []*member
	dropped map[int]*member
	shares  []source.Share

	accounts     accounts
	candidates   candidates
	huge         hugeCounter
	cgroupPeak   CgroupPeak
	peakLocation procfs.CgroupLocation
	mostReach    int64
	// highestPoll is the highest estimate so far.
	highestPoll int64
	// highestRSS is the highest high-water mark that a look or an account has shown.
	highestRSS int64
	lastPoll   time.Duration
	pollCount  int
}

// NewGroup finds the target's processes. Times are counted from start.
func NewGroup(selection Selection, start time.Time) (*Group, error) {
	if self, _ := os.Readlink("/proc/self"); self != strconv.Itoa(os.Getpid()) {
		return nil, errors.New("/proc is missing or belongs to another pid namespace; mount this namespace's own, as `unshare --mount-proc` does")
	}
	g := &Group{
		selection:    selection,
		start:        start,
		byPID:        map[int]*member{},
		ignored:      map[int]bool{os.Getpid(): true},
		isCalibrated: selection.Launched,
		counters:     machineCounters(),
		dropped:      map[int]*member{},
		startTicks:   ticksSinceBoot(),
		reader:       reader{start: start, buildIDs: map[model.FileID]string{}, objects: newObjectTable()},
	}
	g.hugeFaults()
	if procfs.IsGVisor() {
		g.sandbox.besideTarget, _ = g.files.readSandboxMemory()
		g.sandbox.ownRSS = g.files.readOwnRSS()
	}
	if err := g.findFirstMembers(); err != nil {
		g.Close()
		return nil, err
	}
	g.following = true
	return g, nil
}

func (g *Group) findFirstMembers() error {
	if g.selection.Launched {
		g.accounts.open()
		g.reader.noteInheritedFrom(os.Getpid())
		// A shell that called exec to become us has left us its children.
		text, _ := g.files.read(ownChildren())
		for _, pid := range procfs.ParsePIDs(text) {
			g.Ignore(pid)
		}
		return nil
	}
	if g.selection.Cgroup != "" {
		if err := g.reader.cgroup.locatePath(&g.files, g.selection.Cgroup); err != nil {
			return err
		}
		g.targetCgroup = g.reader.cgroup.location
	}
	for _, pid := range g.selection.PIDs {
		if err := g.checkPID(pid); err != nil {
			return err
		}
		g.admit(pid, true)
	}
	g.refresh(thorough)
	switch {
	case g.countRunning() > 0 || g.selection.Waits:
	case g.selection.Name != nil:
		return fmt.Errorf("no process has a name that matches %q; `ps -e -o comm` lists the names", g.selection.Name)
	default:
		return fmt.Errorf("no process is running in %s", g.selection)
	}
	for _, m := range g.members {
		if g.byPID[m.proc.PPID] == nil && !g.selection.All {
			g.reader.noteInheritedFrom(m.proc.PPID)
		}
	}
	return nil
}

func (g *Group) checkPID(pid int) error {
	stat, err := g.files.readStat(procDir(pid))
	switch {
	case g.ignored[pid]:
		return fmt.Errorf("pid %d is this memcensus itself; give the pid of another process", pid)
	case err != nil && errors.Is(unix.Kill(pid, 0), unix.ESRCH):
		return fmt.Errorf("no process has pid %d; `ps -e` lists the pids, or use --name", pid)
	case err != nil:
		return fmt.Errorf("pid %d is %s", pid, hiddenReason())
	case stat.KernelThread():
		return fmt.Errorf("pid %d (%s) is a kernel thread and has no memory of its own; give a program's pid", pid, stat.Name)
	case stat.Dead():
		return fmt.Errorf("pid %d (%s) has already exited; use `memcensus run` to measure a program from start to end", pid, stat.Name)
	}
	if tids, _ := g.files.listNumbers(procDir(pid) + "/task"); len(tids) > 0 && tids[0] != pid {
		return fmt.Errorf("%d is a thread of process %d; give that pid", pid, tids[0])
	}
	return nil
}

// Close releases the group's descriptors.
func (g *Group) Close() {
	for _, m := range g.members {
		m.release()
	}
	g.accounts.close()
}

// Adopt adds a process, or brings it up to date if it is a member already.
func (g *Group) Adopt(pid int, root bool) {
	if m := g.byPID[pid]; m != nil {
		g.observe(m, true)
	}
	g.admit(pid, root)
}

// Ignore keeps a helper of ours out of the group.
func (g *Group) Ignore(pid int) { g.ignored[pid] = true }

// Refresh looks for new and ended processes, sparing no effort.
func (g *Group) Refresh() {
	g.refresh(thorough)
	g.readAccounts()
}

func (g *Group) countRunning() int {
	count := 0
	for _, m := range g.members {
		if m.running() {
			count++
		}
	}
	return count
}

// Running implements source.Platform.
func (g *Group) Running() []source.Subject {
	subjects := make([]source.Subject, 0, len(g.members))
	for _, m := range g.members {
		if m.running() {
			subjects = append(subjects, source.Subject{Proc: m.proc, Activity: m.activity})
		}
	}
	return subjects
}

// IsOver implements source.Platform.
func (g *Group) IsOver() bool {
	return !g.selection.Launched && !g.selection.Waits && g.countRunning() == 0
}

// Process implements source.Platform.
func (*Group) Process(proc model.ProcessInfo) target.Process { return live.New(proc) }

// Changes returns the identities that are new, renamed or ended since the last
// call, in the order in which that happened.
func (g *Group) Changes() []model.ProcessInfo {
	changed := g.changed
	g.changed = nil
	return changed
}

// NewProcessID returns an id for a process that another source saw and we missed.
func (g *Group) NewProcessID() model.ProcessID {
	g.lastID++
	return g.lastID
}

// Annotate implements source.Platform.
func (g *Group) Annotate(proc model.ProcessInfo, notes source.Annotation) {
	m := g.byPID[proc.PID]
	if m == nil || m.proc.ID != proc.ID {
		return
	}
	m.discount = notes.ObserverBytes.Or(model.Known(m.discount)).OrZero()
	role, labels := cmp.Or(notes.Type, m.proc.Type), notes.Labels
	if labels == nil {
		labels = m.proc.Labels
	}
	if m.running() && (role != m.proc.Type || !slices.Equal(labels, m.proc.Labels)) {
		m.proc.Type, m.proc.Labels = role, labels
		g.changed = append(g.changed, m.proc)
	}
}

func (g *Group) now() time.Duration { return time.Since(g.start) }

// forgetReaped drops the members whose pid is free for reuse.
func (g *Group) forgetReaped() {
	g.members = slices.DeleteFunc(g.members, func(m *member) bool { return g.byPID[m.proc.PID] != m })
}

// find returns the member with a pid, also if it was reaped since the last poll.
func (g *Group) find(pid int) *member { return cmp.Or(g.byPID[pid], g.dropped[pid]) }
