package jvmti

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/source/agent"
	"github.com/memcensus/memcensus/internal/source/runtime/jvm/jvmti/tracker"
	"github.com/memcensus/memcensus/internal/symbol"
	"github.com/memcensus/memcensus/internal/target"
	"github.com/memcensus/memcensus/internal/target/live"
	"github.com/memcensus/memcensus/internal/untrusted"
)

const (
	// answerTimeout is the longest wait for the agent to answer a command.
	answerTimeout = 5 * time.Second
	// writeTimeout is for a stopped JVM, whose socket takes hundreds of commands and then no more.
	writeTimeout = 10 * time.Millisecond
)

// session is the connection to the agent in one JVM.
type session struct {
	*agent.Link
	isAttached bool

	mutex   sync.Mutex
	tracker *tracker.Tracker
	// wasPaused and wasFull say whether tracking was ever off, and whether it ever wanted every allocation.
	wasPaused, wasFull bool
	// reportsPauses is false until the first dump after an attach, since until then the source that
	// reads the JVM's counters reports the same collections.
	reportsPauses bool
	serial        uint64        // of the last command
	answered      chan struct{} // closed and replaced at each answer
	damaged       bool
}

func (p *profiler) newSession(link *agent.Link, user untrusted.User, isAttached bool) *session {
	s := &session{Link: link, isAttached: isAttached, reportsPauses: !isAttached, answered: make(chan struct{})}
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now)
	origin := time.Duration(now.Nano()) - time.Since(p.host.Start())
	s.tracker = tracker.New(tracker.Hooks{
		Time: func(monotonic uint64) time.Duration { return max(time.Duration(min(monotonic, 1<<62))-origin, 0) },
		Open: func(path string, address uint64) agent.Binary {
			location := locate(s.Proc, path, address)
			location.User = user
			return p.resolver.Open(location)
		},
		Pause: func(start, duration time.Duration) {
			if s.reportsPauses {
				pause := model.Event{Time: start, Duration: duration, Kind: model.EventGC, Name: "collection pause"}
				p.host.Event(s.Proc.PID, pause)
			}
		},
	})
	return s
}

// locate returns where to find the library that a process has at an address. The mappings go
// before the agent's path, since they also lead to a library that was unpacked, loaded and deleted.
func locate(proc model.ProcessInfo, path string, address uint64) symbol.Location {
	maps, _ := live.New(proc).Mappings()
	if m := target.MappingAt(maps, address); m != nil {
		return symbol.Location{Path: cmp.Or(m.Path, path), PID: proc.PID, Start: m.Start, End: m.End()}
	}
	return symbol.Location{Path: path, PID: proc.PID}
}

// read applies the agent's records until it is gone.
func (s *session) read(records tracker.Reader) {
	defer s.Finish()
	for {
		record, err := records.Next()
		s.mutex.Lock()
		if err != nil {
			s.damaged = errors.Is(err, tracker.ErrDamaged)
			s.mutex.Unlock()
			return
		}
		if s.tracker.Apply(record) {
			close(s.answered)
			s.answered = make(chan struct{})
		}
		s.mutex.Unlock()
	}
}

// send tells the agent the tracking that is wanted, and returns the command's serial.
func (s *session) send() uint64 {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	tracking := s.Tracking()
	interval := tracking.Interval
	if !tracking.On {
		interval = tracker.Off
	}
	s.wasPaused, s.wasFull = s.wasPaused || !tracking.On, s.wasFull || interval == 0
	s.serial++
	_ = s.Conn.SetWriteDeadline(time.Now().Add(writeTimeout))
	_, _ = s.Conn.Write(tracker.Command(s.serial, interval))
	return s.serial
}

// exchange sends a command, and reports whether the agent has answered it or ended in time.
func (s *session) exchange(ctx context.Context, timeout time.Duration) bool {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	serial := s.send()
	for {
		s.mutex.Lock()
		isAnswered, next := s.tracker.Status().Serial >= serial, s.answered
		s.mutex.Unlock()
		if isAnswered {
			return true
		}
		select {
		case <-next:
		case <-s.Done():
			return true
		case <-ctx.Done():
			return false
		}
	}
}

// catchUp waits until all that has happened so far has been applied, and reports whether it has.
func (s *session) catchUp(ctx context.Context, timeout time.Duration) bool {
	isStopped := procfs.StatOf(s.Proc.PID).State == 'T'
	return !isStopped && s.exchange(ctx, timeout)
}

// Retrack implements agent.Session.
func (s *session) Retrack(ctx context.Context) error {
	if !s.exchange(ctx, answerTimeout) {
		return errors.New("is stopped or busy, and will follow when it runs")
	}
	return nil
}

// Final implements agent.Session.
func (s *session) Final() (source.HeapState, bool) {
	report, snapshot := s.report(model.Detailed, true)
	return source.HeapState{Proc: s.Proc, Profiles: snapshot.Profiles(), Problems: report.Problems}, true
}
