package agent

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/source"
)

// lastReadTimeout is how long the last messages of the processes that have ended may take to arrive.
const lastReadTimeout = 2 * time.Second

// Sessions holds the sessions of one profiler, each from its handshake until Ended has returned
// its final state. They begin before the recorder has seen a process and outlast it, so they
// cannot belong to an instance. It is safe for concurrent use.
//
// A source that embeds it is a source.ExitObserver, and with PassedPeak a source.Profiler.
type Sessions[S Session] struct {
	mutex    sync.Mutex
	closed   bool
	defaults Tracking // of the processes yet to come
	byPID    map[int]S
	departed []S // their processes have ended
	failed   []*Handle[S]
}

// NewSessions returns an empty set.
func NewSessions[S Session](defaults Tracking) *Sessions[S] {
	return &Sessions[S]{defaults: defaults, byPID: map[int]S{}}
}

// Defaults returns the tracking that a new session gets.
func (s *Sessions[S]) Defaults() Tracking {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.defaults
}

// Add registers a session, and marks the one that its pid had as departed. After HangUp it hangs up instead, and
// returns false. Otherwise the caller starts the session's reader.
func (s *Sessions[S]) Add(session S) bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	link, tracking := session.link(), s.defaults
	if s.closed {
		link.Finish()
		return false
	}
	s.depart(link.Proc.PID)
	link.tracking.Store(&tracking)
	s.byPID[link.Proc.PID] = session
	return true
}

func (s *Sessions[S]) depart(pid int) {
	if session, ok := s.byPID[pid]; ok {
		delete(s.byPID, pid)
		s.departed = append(s.departed, session)
	}
}

// find returns the session of a running program. The mutex is held.
func (s *Sessions[S]) find(proc model.ProcessInfo) (session S, ok bool) {
	if found, ok := s.byPID[proc.PID]; ok && proc.IsSameProgram(found.link().Proc.Image) {
		return found, true
	}
	return session, false
}

// Running returns the sessions that have not departed, in the order of their pids.
func (s *Sessions[S]) Running() []S {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.running()
}

func (s *Sessions[S]) running() (sessions []S) {
	for _, pid := range slices.Sorted(maps.Keys(s.byPID)) {
		sessions = append(sessions, s.byPID[pid])
	}
	return sessions
}

// Exited implements source.ExitObserver.
func (s *Sessions[S]) Exited(proc model.ProcessInfo) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	// After an exec the session may be that of the next program, if the two look alike.
	if session, ok := s.find(proc); ok && (!proc.Exit.Exec || session.link().hasHungUp()) {
		s.depart(proc.PID)
	}
}

// AwaitDeparted returns once all that the departed sessions sent has been read. A connection that
// another process has inherited and keeps open is closed after a timeout.
func (s *Sessions[S]) AwaitDeparted() {
	s.mutex.Lock()
	departed := slices.Clone(s.departed)
	s.mutex.Unlock()
	awaitReaders(departed)
}

func awaitReaders[S Session](sessions []S) {
	deadline := time.Now().Add(lastReadTimeout)
	for _, session := range sessions {
		link := session.link()
		select {
		case <-link.done:
		case <-time.After(time.Until(deadline)):
			// What has arrived from an agent that is gone is read to its end.
			if !link.hasHungUp() {
				_ = link.Conn.Close()
			}
			<-link.done
		}
	}
}

// Ended implements source.Profiler. An agent that has hung up in a process that runs on keeps its
// session, so that dumps can say why.
func (s *Sessions[S]) Ended() (states []source.HeapState) {
	s.mutex.Lock()
	// The recorder never hears of a process that lived between two polls.
	for _, session := range s.running() {
		if link := session.link(); link.hasHungUp() && !IsRunning(link.Proc) {
			s.depart(link.Proc.PID)
		}
	}
	departed := s.departed
	s.departed = nil
	s.mutex.Unlock()
	awaitReaders(departed)
	for _, session := range departed {
		if state, ok := session.Final(); ok {
			states = append(states, state)
		}
	}
	return states
}

// IsRunning reports whether a pid still runs a program, and has not begun to exit.
func IsRunning(proc model.ProcessInfo) bool {
	stat, err := procfs.ReadStat(proc.PID)
	return err == nil && !stat.Exiting() && stat.Runs(proc)
}

// Overhead implements source.Profiler. An agent with a socket fills no buffer in its process.
func (*Sessions[S]) Overhead() int64 { return 0 }

// SetTracking implements source.Profiler.
func (s *Sessions[S]) SetTracking(ctx context.Context, pid int, on bool) source.Change {
	return s.change(ctx, pid, func(t *Tracking) (changed bool) {
		changed, t.On = t.On != on, on
		return changed
	})
}

// SetInterval implements source.Profiler.
func (s *Sessions[S]) SetInterval(ctx context.Context, pid int, interval int64) source.Change {
	return s.change(ctx, pid, func(t *Tracking) bool {
		t.Interval = interval
		return true
	})
}

// change edits the tracking of one process, or if pid is 0 of all, and waits for the agents to follow.
func (s *Sessions[S]) change(ctx context.Context, pid int, edit func(*Tracking) (changed bool)) source.Change {
	var outcome source.Outcome
	var reasons []string
	var chosen []S
	s.mutex.Lock()
	if pid == 0 {
		edit(&s.defaults)
	}
	for _, handle := range s.failed {
		if pid == 0 || pid == handle.proc.PID {
			outcome, reasons = source.Failed, append(reasons, handle.proc.Label()+": "+handle.failure.Text)
		}
	}
	for _, session := range s.running() {
		link := session.link()
		if pid != 0 && pid != link.Proc.PID || link.CannotTrack || link.IsDone() {
			continue
		}
		tracking := link.Tracking()
		outcome = max(outcome, source.Unchanged)
		if edit(&tracking) {
			outcome = source.Changed
		}
		link.tracking.Store(&tracking)
		chosen = append(chosen, session)
	}
	s.mutex.Unlock()

	var asking sync.WaitGroup
	delays := make([]error, len(chosen))
	for i, session := range chosen {
		asking.Go(func() { delays[i] = session.Retrack(ctx) })
	}
	asking.Wait()
	for i, delay := range delays {
		if delay != nil {
			reasons = append(reasons, chosen[i].link().Proc.Label()+" "+delay.Error())
		}
	}
	return source.Change{Outcome: outcome, Reason: strings.Join(reasons, "; ")}
}

// HangUp closes every connection, also those that come later, and waits for their readers.
func (s *Sessions[S]) HangUp() {
	s.mutex.Lock()
	all := append(s.running(), s.departed...)
	s.closed, s.byPID, s.departed = true, nil, nil
	s.mutex.Unlock()
	for _, session := range all {
		_ = session.link().Conn.Close()
		<-session.link().done
	}
}
