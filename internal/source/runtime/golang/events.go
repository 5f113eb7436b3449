package golang

import (
	"fmt"
	"time"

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
			events = append(events, model.Event{Time: began.Sub(start), Duration: length, Kind: model.EventGC, Name: model.CategoryGo})
		}
	}
	if lost := first - l.next; lost > 0 && l.started && len(events) > 0 {
		events = append(events, model.Event{Time: events[0].Time, Kind: model.EventGC, Name: fmt.Sprintf("go: %d earlier collections were missed", lost)})
	}
	l.next, l.started = c.collections, true
	return events
}
