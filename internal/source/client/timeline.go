package client

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
)

// The limits on one client's events.
const (
	eventBurst        = 20_000
	eventsPerSecond   = 2_000
	maxOpenSpans      = 10_000
	maxEventNameBytes = 1024
	maxMicroseconds   = math.MaxInt64 / 2000 // keeps sums of durations in range
)

// timeline passes one client's events to the host.
type timeline struct {
	host      source.Host
	pid       int
	openSpans map[uint64]model.Event
	// spent is how much of eventBurst was in use at spentAt.
	spent   float64
	spentAt time.Time
	dropped int64 // since the last dump, by either side
}

func (t *timeline) read(r *record) {
	switch r.verb {
	case "mark":
		if event, ok := t.readEvent(r, model.EventMark); ok {
			t.host.Event(t.pid, event)
		}
	case "gc":
		duration := time.Duration(r.integer(r.field(), 0, maxMicroseconds)) * time.Microsecond
		if event, ok := t.readEvent(r, model.EventGC); ok {
			event.Meaning = collectionMeaning(r, event.Name)
			event.Duration = min(duration, time.Since(t.host.Start())-event.Time)
			t.host.Event(t.pid, event)
		}
	case "begin":
		id := r.unsigned()
		if event, ok := t.readEvent(r, model.EventSpan); ok {
			t.beginSpan(id, event)
		}
	case "end":
		if id, at := r.unsigned(), t.readTime(r); r.err == nil {
			t.endSpan(id, at)
		}
	case "dropped":
		t.dropped = model.SaturatingSum(t.dropped, r.count())
	}
}

// collectionMeaning goes by the option "full". For a client that does not give it, the name has to tell.
func collectionMeaning(r *record, name string) model.Meaning {
	switch r.option("full") {
	case "":
		return wellknown.CollectionMeaning(name)
	case "1":
		return model.FullCollection
	}
	return ""
}

func (t *timeline) readEvent(r *record, kind string) (model.Event, bool) {
	event := model.Event{Kind: kind, Time: t.readTime(r)}
	event.Name, event.Private = r.text(r.field())
	event.Name = shorten(event.Name, maxEventNameBytes)
	return event, r.err == nil && t.admit()
}

// readTime converts the client's wall clock to time since the start. Going by
// the event's age confines a step of that clock to the events then in flight.
func (t *timeline) readTime(r *record) time.Duration {
	now := time.Now()
	age := time.Duration(now.UnixMicro()-r.integer(r.field(), 0, maxMicroseconds)) * time.Microsecond
	return max(0, now.Sub(t.host.Start())-max(0, age))
}

// admit takes one event from a token bucket, and counts it as dropped if that is empty.
func (t *timeline) admit() bool {
	now := time.Now()
	t.spent = max(0, t.spent-now.Sub(t.spentAt).Seconds()*eventsPerSecond)
	t.spentAt = now
	if t.spent >= eventBurst {
		t.dropped = model.SaturatingSum(t.dropped, 1)
		return false
	}
	t.spent++
	return true
}

func (t *timeline) beginSpan(id uint64, event model.Event) {
	if len(t.openSpans) == maxOpenSpans {
		t.dropped = model.SaturatingSum(t.dropped, 1)
		return
	}
	if t.openSpans == nil {
		t.openSpans = map[uint64]model.Event{}
	}
	t.openSpans[id] = event
}

func (t *timeline) endSpan(id uint64, at time.Duration) {
	if event, open := t.openSpans[id]; open {
		delete(t.openSpans, id)
		event.Duration = max(0, at-event.Time)
		t.host.Event(t.pid, event)
	}
}

// close ends the open spans now. What a process was doing when it was killed is
// often the most telling event of all.
func (t *timeline) close() {
	now := time.Since(t.host.Start())
	byStart := func(a, b uint64) int { return cmp.Compare(t.openSpans[a].Time, t.openSpans[b].Time) }
	for _, id := range slices.SortedFunc(maps.Keys(t.openSpans), byStart) {
		t.endSpan(id, now)
	}
	if t.dropped > 0 { // no dump is left to say so
		name := fmt.Sprintf("(%d events were dropped)", t.dropped)
		t.host.Event(t.pid, model.Event{Time: now, Kind: model.EventMark, Name: name})
		t.dropped = 0
	}
}
