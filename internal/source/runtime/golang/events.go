package golang

import (
	"fmt"
	"time"

	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
)

// collectionLog turns the runtime's record of its last collections into events.
type collectionLog struct {
	// next is the number of the first collection that has not been logged.
	next    uint32
	started bool
}

// advance returns the collections that are new, and began after start.
func (l *collectionLog) advance(c *counters, start time.Time) (events []model.Event) {
	first, now := l.next, time.Now()
	// The oldest entry may already be that of the collection that is ending.
	const trusted = rememberedPauses - 1
	if c.collections-first > trusted {
		first = c.collections - trusted
	}
	for n := first; n != c.collections; n++ {
		end, length := c.pause(n)
		if began := end.Add(-length); length >= 0 && began.After(start) && !end.After(now) {
			events = append(events, collectionEvent(wellknown.Go, began.Sub(start), length))
		}
	}
	if lost := first - l.next; lost > 0 && l.started && len(events) > 0 {
		name := fmt.Sprintf("go: %d earlier collections were missed", lost)
		events = append(events, collectionEvent(name, events[0].Time, 0))
	}
	l.next, l.started = c.collections, true
	return events
}

// collectionEvent returns the event of a collection. Go has no other kind than a full one.
func collectionEvent(name string, at, pause time.Duration) model.Event {
	return model.Event{Time: at, Duration: pause, Kind: model.EventGC, Name: name, Meaning: model.FullCollection}
}
