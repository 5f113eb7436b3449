package node

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/pace"
	"github.com/memcensus/memcensus/internal/source"
)

const (
	// restFactor times the length of a scheduled profile passes before the next. V8 collects all
	// garbage for each one.
	restFactor  = 50
	longestRest = time.Minute
	maxThreads  = 1 << 12
)

var errBusy = errors.New("its event loop is busy or blocked")

// agent is the recorder's end of the connection to one process.
type agent struct {
	host source.Host
	proc model.ProcessInfo // as /proc had it at the hello; it has no ID
	conn net.Conn
	// samplerTaken is true if the program uses V8's sampler itself.
	samplerTaken bool
	// done is closed once everything that the agent sent has been read.
	done chan struct{}

	mutex    sync.Mutex
	tracking tracking
	lastID   int
	calls    map[int]*call
	usages   map[int]*usage // by thread
	books    *books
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

func newAgent(host source.Host, proc model.ProcessInfo, conn net.Conn) *agent {
	return &agent{
		host: host, proc: proc, conn: conn, done: make(chan struct{}),
		calls: map[int]*call{}, usages: map[int]*usage{}, books: newBooks(), asked: time.Now(),
		profiling: host.Budget().Backoff(restFactor, 0, longestRest),
	}
}

// read handles the agent's messages until it is gone. It calls atExit if the process says goodbye.
func (a *agent) read(lines *bufio.Scanner, atExit func()) {
	defer close(a.done)
	defer func() { _ = a.conn.Close() }()
	for lines.Scan() {
		var m message
		if err := json.Unmarshal(lines.Bytes(), &m); err != nil {
			m = message{Kind: kindFailure, Error: "it sent a damaged message"}
		}
		a.handle(&m)
		if m.Kind == kindExit {
			atExit()
		}
		if m.Kind == kindExit || m.Kind == kindFailure {
			return
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		a.handle(&message{Kind: kindFailure, Error: "its profile passed the limit of 256 MiB; raise --heap-interval"})
	}
}

func (a *agent) handle(m *message) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	c := a.calls[m.ID]
	switch m.Kind {
	case kindAsking:
		a.silentSince, a.asked = time.Time{}, time.Now()
		if c != nil {
			c.waiting = map[int]bool{}
			for _, thread := range m.Threads {
				c.waiting[thread] = true
			}
		}
	case kindAnswer:
		a.noteAnswer(m)
		if c != nil {
			c.settle(m.Thread, m.Error)
		}
	case kindSampling:
		if len(a.books.windows) < maxThreads {
			a.books.begin(m.Thread, m.Interval)
		}
	case kindGone:
		delete(a.usages, m.Thread)
		a.books.end(m.Thread)
		for _, c := range a.calls {
			c.settle(m.Thread, "")
		}
	case kindExit:
		a.exiting = true
	case kindFailure:
		a.failure = clip(m.Error)
	}
}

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

func (a *agent) noteAnswer(m *message) {
	if len(a.usages) == maxThreads && a.usages[m.Thread] == nil {
		return
	}
	if m.TotalSize > 0 {
		a.usages[m.Thread] = a.usages[m.Thread].withTotals(m.UsedSize, m.TotalSize)
	}
	if m.Usage != nil {
		a.usages[m.Thread] = m.Usage
		for _, c := range m.Usage.Collections {
			if event, ok := c.event(m.Thread, a.host.Start(), a.forced); ok {
				a.host.Event(a.proc.PID, event)
			}
		}
	}
	if m.Profile != nil {
		now := time.Now()
		a.profiling.Pause(now.Sub(a.asked))
		a.forced = a.forced.with(a.asked, now)
		a.books.update(m.Thread, m.Profile)
	}
}

// ask sends a request, and waits for every thread until ctx is done. It fails unless
// the main thread has answered.
func (a *agent) ask(ctx context.Context, r request) error {
	return a.askThrough(ctx, r, func(line []byte) error {
		_ = a.conn.SetWriteDeadline(time.Now().Add(time.Second))
		_, err := a.conn.Write(append(line, '\n'))
		return err
	})
}

func (a *agent) askThrough(ctx context.Context, r request, send func(line []byte) error) error {
	c := &call{err: errBusy, answered: make(chan struct{}, 1)}
	a.mutex.Lock()
	a.lastID++
	r.ID = a.lastID
	a.calls[r.ID] = c
	if a.silentSince.IsZero() {
		a.silentSince = time.Now()
	}
	a.mutex.Unlock()

	line, _ := json.Marshal(r)
	err := send(line)
	if err == nil {
		select {
		case <-c.answered:
		case <-ctx.Done():
		case <-a.done:
		}
	}
	a.mutex.Lock()
	defer a.mutex.Unlock()
	delete(a.calls, r.ID)
	switch {
	case errors.Is(c.err, errBusy) && a.isDone():
		return errGone
	case err != nil:
		return fmt.Errorf("its agent cannot be reached: %w", err)
	}
	return c.err
}

func (a *agent) isDone() bool {
	select {
	case <-a.done:
		return true
	default:
		return false
	}
}

// silence returns how long a request has been waiting for the event loop.
func (a *agent) silence() time.Duration {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if a.silentSince.IsZero() {
		return 0
	}
	return time.Since(a.silentSince)
}

func (a *agent) state() source.HeapState {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	return source.HeapState{Proc: a.proc, Profiles: a.books.profiles()}
}
