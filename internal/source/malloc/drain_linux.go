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

// The pause between two reads of an arena follows how fast its ring fills.
const (
	shortestPause = time.Millisecond
	firstPause    = 5 * time.Millisecond
	longestPause  = 100 * time.Millisecond
	// targetFill is how full a ring should be when it is next read.
	targetFill = 0.25
)

// keepDraining reads the arenas as often as their writers need it. The shim
// never wakes us, as that would take a system call.
func (s *Source) keepDraining() {
	defer close(s.stopped)
	for open := true; open && s.listener.wait(); {
		s.mutex.Lock()
		s.drain()
		open = !s.closed
		s.mutex.Unlock()
	}
}

// drain applies all starts, exits and events so far. The mutex is held.
func (s *Source) drain() {
	if s.closed {
		return
	}
	s.stateFile.MarkRunning()
	s.postSentinels()
	// News comes first: all that a process wrote before it exited or called exec
	// is then in its arena.
	exited, handshakes := s.listener.news()
	for _, pid := range exited {
		if p := s.byPID[pid]; p != nil {
			p.isOver = true
		}
	}
	for _, g := range s.groups {
		s.drainGroup(g)
	}
	for _, h := range handshakes {
		s.drainGroup(s.admit(h))
	}
	s.locateForeign()
	if peak := s.tracker.Peak(); peak > s.highest {
		s.highest, s.highestAt = peak, time.Since(s.host.Start())
	}
	s.groups = slices.DeleteFunc(s.groups, func(g *forkGroup) bool {
		if g.isEmpty() {
			g.release()
			return true
		}
		return false
	})
	s.leftPeak = slices.DeleteFunc(s.leftPeak, func(p *process) bool { return !p.heap.WasAtPeak() })

	// While the recorder's polls come often enough, this alarm never rings.
	pause := longestPause
	for _, g := range s.groups {
		pause = min(pause, g.pause)
	}
	s.listener.setAlarm(pause)
}

// drainGroup reads an arena, and ends the members that were over before that.
func (s *Source) drainGroup(g *forkGroup) {
	// A second round is for children that were already gone when we heard of them.
	for range 2 {
		over := g.endedMembers()
		g.read(s, time.Now())
		for _, p := range over {
			s.end(p)
		}
		if len(g.endedMembers()) == 0 {
			return
		}
	}
}

// admit starts to track a program, and ends the one that it replaced.
func (s *Source) admit(h handshake) *forkGroup {
	g := newForkGroup(h)
	p := &process{
		id: wire.FirstProcess, group: g, heap: s.tracker.NewHeap(h.Name), pidfd: -1,
		isLocal: h.PID == h.pid, overhead: overhead{tables: h.Tables},
		proc: model.ProcessInfo{
			Image: model.Image{PID: h.pid, StartStack: h.StartStack},
			PPID:  h.PPID, Name: h.Name, Args: h.Args, Start: time.Since(s.host.Start()),
		},
	}
	if h.Linked != wire.LinkedHooked && h.Aside == 0 {
		g.program = s.resolver.Open(symbol.Location{Path: h.Executable, PID: h.pid, User: h.user})
	}
	if !p.isLocal {
		p.proc.PPID = procfs.StatOf(h.pid).PPID // 0 if it is gone already
	}
	paused := s.paused
	if relative := cmp.Or(s.byPID[h.pid], s.byPID[p.proc.PPID]); relative != nil {
		paused = relative.heap.Paused
	}
	p.setPaused(paused)
	p.nameGenerated(h.PID, s.host.Start())
	if replaced := s.byPID[h.pid]; replaced != nil {
		s.end(replaced)
	}
	g.root, g.members[p.id] = p, p
	s.groups = append(s.groups, g)
	s.follow(p)
	return g
}

// follow starts to watch a process whose pid is known.
func (s *Source) follow(p *process) {
	if earlier := s.byPID[p.proc.PID]; earlier != nil {
		earlier.isOver = true
		earlier.unwatch()
	}
	s.byPID[p.proc.PID] = p
	p.watch(s.listener)
}

// end stops tracking a program, and keeps its final state for Ended.
func (s *Source) end(p *process) {
	p.group.remove(p)
	p.perfMap.End()
	p.unwatch()
	if s.byPID[p.proc.PID] == p {
		delete(s.byPID, p.proc.PID)
	}
	s.ended.add(p.proc, p.reasonForPrograms(), time.Now())
	// Most forks only lead to an exec, and have nothing to show.
	if final := p.heap.Now(); !p.proc.Forked || !final.IsEmpty() || p.mayHaveStartedFiltered() || p.stoodAside != "" {
		s.finished = append(s.finished, p.state(final))
	}
	p.heap.End()
	if p.heap.WasAtPeak() {
		s.leftPeak = append(s.leftPeak, p)
	}
}
