package node

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/pace"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/source/agent"
	"github.com/memcensus/memcensus/internal/target"
)

const (
	// V8 collects all garbage for each profile, so backoffFactor times the length of a scheduled one
	// passes before the next.
	backoffFactor  = 50
	longestBackoff = time.Minute
	// requestTimeout is how long a person's request waits for the event loop.
	requestTimeout = 2 * time.Second
	writeTimeout   = time.Second
	maxThreads     = 1 << 12
)

var errBusy = errors.New("its event loop is busy or blocked")

// session is the connection to the agent in one process. Its link CannotTrack if the program uses
// V8's sampler itself.
type session struct {
	*agent.Link
	host source.Host
	// obstacle, unless empty, says why the heap shim has kept the agent out. The session is then done at once.
	obstacle string

	mutex    sync.Mutex
	interval int64 // that V8 was last given
	lastID   int
	calls    map[int]*call
	usages   map[int]*usage // by thread
	tracker  *tracker
	// silentSince is when a request went out that the event loop has not yet come to.
	silentSince time.Time
	asked       time.Time // when it last came to one
	profiling   pace.Backoff
	forced      forcedCollections
	exiting     bool
	failure     string
}

// call is a request that somebody waits for.
type call struct {
	// waiting holds the threads that have yet to answer, once the agent has named them.
	waiting  map[int]bool
	err      error // errBusy until the main thread has answered
	answered chan struct{}
}

func newSession(host source.Host, link *agent.Link) *session {
	return &session{
		Link: link, host: host, calls: map[int]*call{}, usages: map[int]*usage{}, tracker: newTracker(),
		asked: time.Now(), profiling: host.Budget().Backoff(backoffFactor, 0, longestBackoff),
	}
}

// read handles the agent's messages until it is gone. It calls atExit if the process announces its exit.
func (s *session) read(input io.Reader, atExit func()) {
	defer s.Finish()
	lines := bufio.NewScanner(input)
	lines.Buffer(nil, maxLineBytes)
	// A process that is killed may leave half a line, which is no damage.
	lines.Split(func(data []byte, _ bool) (int, []byte, error) { return bufio.ScanLines(data, false) })
	for lines.Scan() {
		var m message
		if err := json.Unmarshal(lines.Bytes(), &m); err != nil {
			m = message{Kind: kindFailure, Error: "it sent a damaged message"}
		}
		s.handle(&m)
		if m.Kind == kindExit {
			atExit()
		}
		if m.Kind == kindExit || m.Kind == kindFailure {
			return
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		s.handle(&message{Kind: kindFailure, Error: "its profile passed the limit of 256 MiB; raise --heap-interval"})
	}
}

func (s *session) handle(m *message) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	c := s.calls[m.ID]
	switch m.Kind {
	case kindAsking:
		s.silentSince, s.asked = time.Time{}, time.Now()
		if c != nil {
			c.waiting = map[int]bool{}
			for _, thread := range m.Threads {
				c.waiting[thread] = true
			}
		}
	case kindAnswer:
		s.noteAnswer(m)
		if c != nil {
			c.settle(m.Thread, m.Error)
		}
	case kindSampling:
		if len(s.tracker.windows) < maxThreads {
			s.tracker.begin(m.Thread, m.Interval)
		}
	case kindGone:
		delete(s.usages, m.Thread)
		s.tracker.end(m.Thread)
		for _, c := range s.calls {
			c.settle(m.Thread, "")
		}
	case kindExit:
		s.exiting = true
	case kindFailure:
		s.failure = clip(m.Error)
	}
}

// settle notes that a thread has answered or ended.
func (c *call) settle(thread int, failure string) {
	if !c.waiting[thread] {
		return
	}
	if thread == mainThread {
		c.err = nil
		if failure != "" {
			c.err = errors.New(clip(failure))
		}
	}
	delete(c.waiting, thread)
	if len(c.waiting) == 0 {
		select {
		case c.answered <- struct{}{}:
		default:
		}
	}
}

func (s *session) noteAnswer(m *message) {
	if len(s.usages) == maxThreads && s.usages[m.Thread] == nil {
		return
	}
	if m.TotalSize > 0 {
		s.usages[m.Thread] = s.usages[m.Thread].withTotals(m.UsedSize, m.TotalSize)
	}
	if m.Usage != nil {
		s.usages[m.Thread] = m.Usage
		for _, c := range m.Usage.Collections {
			if event, ok := c.event(m.Thread, s.host.Start(), s.forced); ok {
				s.host.Event(s.Proc.PID, event)
			}
		}
	}
	if m.Profile != nil {
		now := time.Now()
		s.profiling.Pause(now.Sub(s.asked))
		s.forced = s.forced.with(s.asked, now)
		s.tracker.update(m.Thread, m.Profile)
	}
}

// ask sends a request, and waits for every thread until ctx is done. It fails unless
// the main thread has answered.
func (s *session) ask(ctx context.Context, r request) error {
	return s.askThrough(ctx, r, func(line []byte) error {
		_ = s.Conn.SetWriteDeadline(time.Now().Add(writeTimeout))
		_, err := s.Conn.Write(append(line, '\n'))
		return err
	})
}

// askThrough is ask with another way to deliver the request.
func (s *session) askThrough(ctx context.Context, r request, send func(line []byte) error) error {
	c := &call{err: errBusy, answered: make(chan struct{}, 1)}
	s.mutex.Lock()
	s.lastID++
	r.ID = s.lastID
	s.calls[r.ID] = c
	if s.silentSince.IsZero() {
		s.silentSince = time.Now()
	}
	s.mutex.Unlock()

	line, _ := json.Marshal(r)
	err := send(line)
	if err == nil {
		select {
		case <-c.answered:
		case <-ctx.Done():
		case <-s.Done():
		}
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	delete(s.calls, r.ID)
	switch {
	case errors.Is(c.err, errBusy) && s.IsDone():
		return target.ErrExited
	case err != nil:
		return fmt.Errorf("its agent cannot be reached: %w", err)
	}
	return c.err
}

func (s *session) askWithin(ctx context.Context, timeout time.Duration, op string) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return s.ask(ctx, request{Op: op})
}

// Retrack implements agent.Session. V8 forgets its samples at each new setting, so it gets none needlessly.
func (s *session) Retrack(ctx context.Context) error {
	s.mutex.Lock()
	before, wanted := s.interval, forV8(s.Tracking())
	s.interval = wanted
	s.mutex.Unlock()
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if wanted != before && errors.Is(s.ask(ctx, request{Op: opTrack, Interval: wanted}), errBusy) {
		return errors.New("follows once its event loop turns")
	}
	return nil
}

// silence returns how long a request has been waiting for the event loop.
func (s *session) silence() time.Duration {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.silentSince.IsZero() {
		return 0
	}
	return time.Since(s.silentSince)
}

func (s *session) state() source.HeapState {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return source.HeapState{Proc: s.Proc, Profiles: s.tracker.profiles()}
}

// Final implements agent.Session. A process that was killed gives its latest profile.
func (s *session) Final() (source.HeapState, bool) {
	if s.obstacle != "" {
		return source.HeapState{Proc: s.Proc, Problems: []model.Problem{notProfiled(s.obstacle)}}, true
	}
	state := s.state()
	return state, state.Profiles != nil
}
