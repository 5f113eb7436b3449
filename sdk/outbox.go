package memcensus

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/memcensus/memcensus/sdk/internal/wire"
)

const (
	maxQueuedEventBytes = 512 << 10
	// eventTimeout is how long an event waits for a full socket. After one such
	// wait in vain, none waits until the recorder has caught up.
	eventTimeout = 50 * time.Millisecond
)

// outbox writes whole lines to one recorder, in order. As a rule the sender
// writes them itself, so they survive if the process is killed the next instant.
// What the socket does not take is left to a goroutine.
type outbox struct {
	conn    connection
	dropped atomic.Int64 // events, since they were last reported

	mu           sync.Mutex
	queue        []byte
	queuedEvents int           // bytes of queue
	drained      chan struct{} // non-nil while the goroutine runs, and closed by it
	stalled      bool
}

// send writes lines without waiting. If it had to queue them, it returns a channel that is closed
// once they are written or the connection has ended.
func (o *outbox) send(lines wire.Line) <-chan struct{} {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.sendLocked(lines)
}

func (o *outbox) sendLocked(lines wire.Line) <-chan struct{} {
	if o.drained == nil {
		n, err := o.conn.send(lines, false)
		if err != nil || n == len(lines) {
			return nil // after an error, the session's reader ends too
		}
		lines = lines[n:]
		o.drained = make(chan struct{})
		go o.drain()
	}
	o.queue = append(o.queue, lines...)
	return o.drained
}

// offer sends an event, unless too many are queued.
func (o *outbox) offer(event wire.Line) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.queuedEvents > maxQueuedEventBytes {
		o.dropped.Add(1)
		return false
	}
	if o.sendLocked(event) != nil {
		o.queuedEvents += len(event)
	}
	return true
}

func (o *outbox) drain() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for len(o.queue) > 0 {
		batch := o.queue
		o.queue, o.queuedEvents = nil, 0
		o.mu.Unlock()
		_, _ = o.conn.send(batch, true)
		o.mu.Lock()
	}
	close(o.drained)
	o.drained, o.stalled = nil, false
}

// settle gives queued events a moment to leave the process.
func (o *outbox) settle() {
	o.mu.Lock()
	worthWaiting := o.drained != nil && !o.stalled
	o.mu.Unlock()
	if worthWaiting {
		o.waitUntil(time.Now().Add(eventTimeout))
	}
}

func (o *outbox) waitUntil(deadline time.Time) {
	o.mu.Lock()
	drained := o.drained
	o.mu.Unlock()
	if drained == nil {
		return
	}
	select {
	case <-drained:
	case <-time.After(time.Until(deadline)):
		o.mu.Lock()
		o.stalled = o.drained == drained
		o.mu.Unlock()
	}
}

func (o *outbox) reportDropped() {
	if n := o.dropped.Swap(0); n > 0 {
		o.send(wire.Line{}.Begin("dropped").Int(n).End())
	}
}
