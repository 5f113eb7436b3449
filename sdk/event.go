package memcensus

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/memcensus/memcensus/sdk/internal/wire"
)

// Mark puts a named moment on the timeline of each connected recorder. With none
// connected it does nothing.
//
// Marks and spans beyond a burst of 10,000, and then 1,000 a second, are dropped
// and counted. If a recorder falls behind, a call waits for it at most 50 ms.
func Mark(name string) {
	if sessions := admitEvent(); sessions != nil {
		publish(sessions, wire.Line{}.Begin("mark").Int(time.Now().UnixMicro()).Text(name).End())
	}
}

// Collection reports a garbage collection of a declared [Heap] that has just ended, and that paused
// the program for so long. A full one has left no garbage. The terms are those of [Mark]. The Go
// runtime's own collections are reported without it.
func Collection(name string, pause time.Duration, full bool) {
	if sessions := admitEvent(); sessions != nil {
		publish(sessions, appendCollection(nil, name, time.Now(), pause, full))
	}
}

func appendCollection(l wire.Line, name string, end time.Time, pause time.Duration, full bool) wire.Line {
	pause = max(0, pause)
	start := max(0, end.Add(-pause).UnixMicro())
	return l.Begin("gc").Int(pause.Microseconds()).Int(start).Text(name).Key("full").Bool(full).End()
}

// Span is a named stretch of the timeline. The zero Span does nothing.
type Span struct {
	id       uint64
	sessions []*session // those that were sent its start
}

var lastSpanID atomic.Uint64

// Begin starts a span, on the same terms as [Mark]:
//
//	defer memcensus.Begin("load catalog").End()
//
// A span that is still open when the process dies is recorded up to then.
func Begin(name string) Span {
	sessions := admitEvent()
	if sessions == nil {
		return Span{}
	}
	id := lastSpanID.Add(1)
	event := wire.Line{}.Begin("begin").Uint(id).Int(time.Now().UnixMicro()).Text(name).End()
	return Span{id, publish(sessions, event)}
}

// End ends the span. Call it once.
func (span Span) End() {
	if len(span.sessions) == 0 {
		return
	}
	event := wire.Line{}.Begin("end").Uint(span.id).Int(time.Now().UnixMicro()).End()
	collections.flush()
	for _, s := range span.sessions {
		s.outbox.send(event) // never dropped, or the span would seem to go on
		s.outbox.settle()
	}
}

// publish sends an event, and returns the sessions that took it.
func publish(sessions []*session, event wire.Line) (took []*session) {
	collections.flush() // this may be the last that the program says
	for _, s := range sessions {
		if s.outbox.offer(event) {
			took = append(took, s)
			s.outbox.settle()
		}
	}
	return took
}

// admitEvent returns the sessions that a new event goes to, or nil.
func admitEvent() []*session {
	sessions := watchers()
	if len(sessions) == 0 {
		return nil
	}
	if eventLimit.take() {
		return sessions
	}
	for _, s := range sessions {
		s.outbox.dropped.Add(1)
	}
	return nil
}

// tokenBucket limits the rate of events, so that a mark in a hot loop does not slow the program down.
type tokenBucket struct {
	mu      sync.Mutex
	spent   float64
	spentAt time.Time
}

var eventLimit tokenBucket

func (b *tokenBucket) take() bool {
	const burst, perSecond = 10_000, 1_000
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	b.spent, b.spentAt = max(0, b.spent-now.Sub(b.spentAt).Seconds()*perSecond), now
	if b.spent >= burst {
		return false
	}
	b.spent++
	return true
}
