package malloc

import (
	"cmp"
	"errors"
	"time"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/format/perfmap"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/source/agent"
	"github.com/memcensus/memcensus/internal/source/malloc/tracker"
	"github.com/memcensus/memcensus/internal/source/malloc/wire"
)

// process is one program in one process, as its shim describes it.
type process struct {
	id    uint32 // within its group
	group *forkGroup
	proc  model.ProcessInfo
	heap  *tracker.Heap
	// perfMap is its parent's until a forked child has sent its pid.
	perfMap *perfmap.Map
	// isLocal is true if it is in our pid namespace. If not, innerPID is the pid
	// that a forked child knows itself by.
	isLocal  bool
	innerPID int
	pidfd    int // -1 if there is none
	forkedAt time.Time
	// isOver is true once it can write no more. Its last events may be unread.
	isOver bool
	// wasPaused is true if allocations may have gone unrecorded on purpose.
	wasPaused bool
	// stoodAside says why its shim stopped recording, if it did.
	stoodAside string
	// hasMemoryLimit is true if that was for a limit on address space or data.
	hasMemoryLimit bool
	// hasFilter is true if it, or the process that forked it, has installed a seccomp filter that allows exec.
	hasFilter bool
	// hasLeft is true if it ended by exit, and so not by exec or a signal.
	hasLeft bool
	// usesLinked is true once it, or the process that forked it, has a block from an allocator in its executable.
	usesLinked bool
	python     wire.Python

	overhead overhead
}

// isSameProgram compares our record of a program with the platform's. That lacks StartStack if it
// came too late or was not allowed to read it, and then the name has to agree too.
func isSameProgram(ours, theirs model.ProcessInfo) bool {
	sameCommand := len(ours.Args) > 0 && len(theirs.Args) > 0 && ours.Args[0] == theirs.Args[0]
	return ours.IsSameProgram(theirs.Image) &&
		(theirs.StartStack != 0 || ours.Forked || ours.Name == theirs.Name || sameCommand)
}

func (p *process) fork(now time.Time) *process {
	child := &process{
		group: p.group, proc: p.proc, heap: p.heap.Fork(), perfMap: p.perfMap, isLocal: p.isLocal, pidfd: -1,
		forkedAt: now, wasPaused: p.wasPaused, overhead: p.overhead, hasFilter: p.hasFilter,
		usesLinked: p.usesLinked, python: p.python,
	}
	child.proc.PID, child.proc.PPID, child.proc.Forked = 0, p.proc.PID, true
	return child
}

// nameGenerated has its generated code named from the perf map of the pid that it knows itself by.
func (p *process) nameGenerated(innerPID int, recordingStart time.Time) {
	p.perfMap = perfmap.New(innerPID, p.perfMap)
	p.heap.KeepGenerated(func() bool {
		return p.perfMap.Exists(perfmap.Process{
			PID: p.proc.PID, IsLocal: p.isLocal, User: p.group.user, Earliest: recordingStart,
		})
	})
}

func (p *process) setPaused(paused bool) {
	p.heap.Paused = paused
	p.wasPaused = p.wasPaused || paused
	if p.group.arena != nil {
		p.group.arena.SetPaused(p.id, paused)
	}
}

// watch has the listener report the process's exit. Without a pidfd, Ended asks /proc.
func (p *process) watch(l *listener) {
	pidfd, err := unix.PidfdOpen(p.proc.PID, 0)
	if err != nil {
		p.isOver = errors.Is(err, unix.ESRCH) || errors.Is(err, unix.EINVAL) || errors.Is(err, unix.ENOENT)
		return
	}
	p.pidfd = pidfd
	if l.watch(pidfd, p.proc.PID) != nil {
		p.unwatch()
	}
}

func (p *process) unwatch() {
	if p.pidfd >= 0 {
		unix.Close(p.pidfd)
		p.pidfd = -1
	}
}

// checkAlive asks /proc whether the pid still runs this program.
func (p *process) checkAlive() {
	stat, err := procfs.ReadStat(p.proc.PID)
	if err != nil {
		p.isOver = p.isOver || errors.Is(unix.Kill(p.proc.PID, 0), unix.ESRCH)
		return
	}
	p.isOver = p.isOver || stat.Dead() || !stat.Runs(p.proc)
}

// seesMalloc is false if the program's calls do not reach the shim.
func (p *process) seesMalloc() bool {
	return !p.group.hello.Bypassed || p.heap.Usage().HighWater > 0
}

func (p *process) hasWorkingShim() bool { return p.group.arena != nil && p.stoodAside == "" }

// failure says why the process is not being profiled, or is "".
func (p *process) failure() string { return cmp.Or(p.group.failure, p.stoodAside) }

// reasonForPrograms says why a program that it starts may never report, or is "". p may be nil.
func (p *process) reasonForPrograms() string {
	switch {
	case p == nil:
	case p.hasFilter:
		return reasonFilter
	case p.hasMemoryLimit || p.group.hello.Aside == wire.AsideMemoryLimit:
		return notProfiled(wire.AsideMemoryLimit)
	}
	return ""
}

// mayHaveStartedFiltered is true if it may have called exec under its filter. The new program cannot say so itself.
func (p *process) mayHaveStartedFiltered() bool { return p.hasFilter && p.isOver && !p.hasLeft }

func (p *process) problems() (problems []model.Problem) {
	note := func(text string) { problems = append(problems, problem(text)) }
	if p.failure() != "" {
		note(p.failure())
	}
	if p.mayHaveStartedFiltered() {
		note(filtersChildren)
	} else if p.hasFilter && !p.proc.Forked {
		problems = append(problems, agent.Note(sourceName, filtersChildren))
	}
	if p.group.hello.Bypassed && p.group.hello.Aside == 0 {
		note(reasonOwnMalloc(p.group.hello.Linked))
	}
	if p.usesLinked && p.heap.HasMissedFrees && p.heap.Lost == 0 {
		note(reasonMissedFrees)
	}
	if reason := pythonReasons[p.python]; reason != "" {
		problems = append(problems, agent.Note(sourceName, reason))
	}
	problems = append(problems, agent.Gaps(sourceName, p.group.attached, p.heap.Paused, p.wasPaused)...)
	if p.heap.Lost > 0 && p.failure() == "" {
		note("heap events were lost, so its profile is off: " +
			"the recorder stalled or reached a limit; raise --heap-buffer or --heap-interval")
	}
	return problems
}
