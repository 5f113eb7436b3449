package node

import (
	"slices"
	"time"

	"github.com/memcensus/memcensus/internal/model"
)

// The kinds of collection that Node's performance entries name. The rest are parts of these.
const (
	scavenge       = 1
	minorMarkSweep = 2
	major          = 4
)

// forcedCollections are the last spans of time in which V8 made a profile for us.
type forcedCollections [][2]time.Time

func (f forcedCollections) with(from, to time.Time) forcedCollections {
	const kept = 16
	return append(f[max(0, len(f)-kept):], [2]time.Time{from, to})
}

// event returns a collection as an event, or false if it is only part of one or its times are absurd.
func (c collection) event(thread int, start time.Time, forced forcedCollections) (model.Event, bool) {
	began := time.UnixMicro(int64(c.At * 1000))
	duration := time.Duration(c.MS * float64(time.Millisecond))
	event := model.Event{Time: began.Sub(start), Duration: duration, Kind: model.EventGC}
	overlaps := func(span [2]time.Time) bool { return began.Add(duration).After(span[0]) && began.Before(span[1]) }
	switch {
	case event.Time < 0 || event.Duration < 0 || time.Until(began.Add(duration)) > time.Minute:
		return event, false
	case c.Kind == scavenge || c.Kind == minorMarkSweep:
		event.Name = "minor"
	case c.Kind != major:
		return event, false
	case slices.ContainsFunc(forced, overlaps):
		event.Name, event.Meaning = "major, for the heap profile", model.FullCollection
	default:
		event.Name, event.Meaning = "major", model.FullCollection
	}
	if thread != mainThread {
		event.Name += " (" + threadName(thread) + ")"
	}
	return event, true
}
