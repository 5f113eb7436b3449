package malloc

import (
	"cmp"
	"slices"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/source/malloc/wire"
	"github.com/memcensus/memcensus/internal/symbol"
)

const (
	shortestRest = time.Millisecond
	firstRest    = 5 * time.Millisecond
	longestRest  = 100 * time.Millisecond
	// targetFill is how full a ring should be when it is next read.
	targetFill = 0.25
)

// keepDraining reads the arenas as often as their writers need it. The shim
// never wakes us, as that would take a system call.
func (s *Source) keepDraining() {
	defer close(s.stopped)
	for open := true; open && s.door.wait(); {
		s.mutex.Lock()
		s.drain()
		open = !s.closed
		s.mutex.Unlock()
	}
}

// drain brings the accounts up to date.
func (s *Source) drain() {
	if s.closed {
		return
	}
	s.recorder.MarkRunning()
	s.postSentinels()
	// News comes first: all that a process wrote before it exited or called exec
	// is then in its arena.
	exited, arrivals := s.door.news()
	for _, pid := range exited {
		if p := s.byPID[pid]; p != nil {
			p.isOver = true
		}
	}
	for _, f := range s.families {
		s.drainFamily(f)
	}
	for _, a := range arrivals {
		s.drainFamily(s.welcome(a))
	}
	s.locateForeign()
	if peak := s.books.Peak(); peak > s.highest {
		s.highest, s.highestAt = peak, time.Since(s.host.Start())
	}
	s.families = slices.DeleteFunc(s.families, func(f *family) bool {
		if f.isExtinct() {
			f.release()
			return true
		}
		return false
	})
	s.leftPeak = slices.DeleteFunc(s.leftPeak, func(p *process) bool { return !p.heap.WasAtPeak() })

	// While the coordinator's polls come often enough, this alarm never rings.
	rest := longestRest
	for _, f := range s.families {
		rest = min(rest, f.rest)
	}
	s.door.setAlarm(rest)
}

// drainFamily reads an arena, and ends the members that were over before that.
func (s *Source) drainFamily(f *family) {
	// A second round is for children that were already gone when we heard of them.
	for range 2 {
		over := f.membersOver()
		f.read(s, time.Now())
		for _, p := range over {
			s.end(p)
		}
		if len(f.membersOver()) == 0 {
			return
		}
	}
}

// welcome starts the account of a program, and ends that of the one it replaced.
func (s *Source) welcome(a arrival) *family {
	f := newFamily(a)
	p := &process{
		id: wire.FirstProcess, family: f, heap: s.books.NewHeap(a.Name), pidfd: -1,
		isLocal: a.PID == a.pid, overhead: overhead{tables: a.Tables},
		proc: model.ProcessInfo{
			Image: model.Image{PID: a.pid, StartStack: a.StartStack},
			PPID:  a.PPID, Name: a.Name, Args: a.Args, Start: time.Since(s.host.Start()),
		},
	}
	if !a.Bypassed && a.Aside == 0 {
		f.program = s.resolver.Open(symbol.Location{Path: a.Executable, PID: a.pid, User: a.user})
	}
	if !p.isLocal {
		stat, _ := procfs.ReadStat(a.pid)
		p.proc.PPID = stat.PPID // 0 if it is gone already
	}
	paused := s.paused
	if relative := cmp.Or(s.byPID[a.pid], s.byPID[p.proc.PPID]); relative != nil {
		paused = relative.heap.Paused
	}
	p.setPaused(paused)
	if replaced := s.byPID[a.pid]; replaced != nil {
		s.end(replaced)
	}
	f.founder, f.members[p.id] = p, p
	s.families = append(s.families, f)
	s.follow(p)
	return f
}

// follow starts to watch a process whose pid is known.
func (s *Source) follow(p *process) {
	if earlier := s.byPID[p.proc.PID]; earlier != nil {
		earlier.isOver = true
		earlier.unwatch()
	}
	s.byPID[p.proc.PID] = p
	p.watch(s.door)
}

func (s *Source) end(p *process) {
	p.family.remove(p)
	p.unwatch()
	if s.byPID[p.proc.PID] == p {
		delete(s.byPID, p.proc.PID)
	}
	s.unhooked.noteHooked(p.proc, p.causeForPrograms(), time.Now())
	// Most forks only lead to an exec, and have nothing to show.
	if final := p.heap.Now(); !p.proc.Forked || !final.IsEmpty() || p.mayHaveStartedFiltered() || p.stoodAside != "" {
		s.finished = append(s.finished, p.state(final))
	}
	p.heap.End()
	if p.heap.WasAtPeak() {
		s.leftPeak = append(s.leftPeak, p)
	}
}
