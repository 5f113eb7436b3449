package memcensus

import (
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	maxSessions = 64
	// stopTimeout is how long Stop waits for recorders that do not read.
	stopTimeout = time.Second
)

// client holds the process's listeners and sessions between Start and Stop.
type client struct {
	processType string
	listeners   []io.Closer

	mu      sync.Mutex
	stopped bool
	// sessions is replaced and never changed, so events read it without a lock.
	sessions atomic.Pointer[[]*session]
}

var (
	lifecycle sync.Mutex // orders Start and Stop
	running   atomic.Pointer[client]
)

// Start lets recorders of the same user, and root, find this process. Call it
// early in main.
//
// processType is the process's role, such as "server" or "worker". Chromium's
// words are "browser", "renderer", "gpu", "utility", "plugin" and "other".
//
// An error means that Start was called twice, or that no socket could be opened.
// The program can carry on either way.
func Start(processType string) error {
	lifecycle.Lock()
	defer lifecycle.Unlock()
	if running.Load() != nil {
		return errors.New("memcensus: already started; call Start once, from main")
	}
	c := &client{processType: processType}
	c.sessions.Store(new([]*session))
	running.Store(c)
	err := c.open()
	if err != nil && len(watchers()) == 0 {
		running.Store(nil)
	}
	return err
}

// Stop sends the last events and disconnects, which takes at most a second. It
// keeps the providers, for another Start.
func Stop() {
	lifecycle.Lock()
	defer lifecycle.Unlock()
	c := running.Load()
	if c == nil {
		return
	}
	collections.flush()
	running.Store(nil)
	c.mu.Lock()
	c.stopped = true
	c.mu.Unlock()
	for _, listener := range c.listeners {
		listener.Close()
	}
	deadline := time.Now().Add(stopTimeout)
	for _, s := range *c.sessions.Load() {
		s.outbox.reportDropped()
		s.outbox.waitUntil(deadline)
		s.close()
	}
}

// watchers returns the sessions of the connected recorders.
func watchers() []*session {
	if c := running.Load(); c != nil {
		return *c.sessions.Load()
	}
	return nil
}

// attach serves a recorder. One that launched the process wants its events from
// the beginning.
func (c *client) attach(conn connection, launcher bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	sessions := *c.sessions.Load()
	if c.stopped || len(sessions) == maxSessions {
		refuse(conn, "it is stopping, or too many recorders watch it; end one of them")
		return
	}
	s := newSession(conn, c.processType)
	if !launcher {
		s.collectionsSent = collections.count()
	}
	sessions = append(slices.Clone(sessions), s)
	c.sessions.Store(&sessions)
	collections.watch()
	go func() {
		s.serve()
		c.detach(s)
	}()
}

func (c *client) detach(s *session) {
	s.close()
	c.mu.Lock()
	defer c.mu.Unlock()
	sessions := slices.DeleteFunc(slices.Clone(*c.sessions.Load()), func(other *session) bool { return other == s })
	c.sessions.Store(&sessions)
}
