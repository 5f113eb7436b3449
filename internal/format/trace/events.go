package trace

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
)

// OwnCategory starts the category of each event that we export; its kind follows.
const OwnCategory = "memcensus."

type event struct {
	model.Event
	at  int64
	pid int
}

// spanKey names a track, on which spans nest.
type spanKey struct {
	pid   int
	track string
}

// KindOf says which of a trace's events are worth a mark: it is empty for the rest.
// categories is a list with commas.
func KindOf(categories, name string) string {
	if kind, ours := strings.CutPrefix(categories, OwnCategory); ours {
		return kind
	}
	switch {
	case name == "MajorGC" || name == "MinorGC":
		return model.EventGC
	case name == "navigationStart" || name == "loadEventEnd" || strings.Contains(name, "MemoryPressure"):
		return model.EventMark
	// The page's own performance.mark, performance.measure and console.time.
	case categories == "blink.user_timing" && !slices.Contains(milestones, name), categories == "blink.console":
		return model.EventMark
	}
	return ""
}

// milestones are the steps of a page's load, which the browser marks as if the page had.
var milestones = strings.Fields(`fetchStart redirectStart redirectEnd responseEnd commitNavigationEnd
	unloadEventStart unloadEventEnd domLoading domInteractive
	domContentLoadedEventStart domContentLoadedEventEnd domComplete loadEventStart`)

// Event keeps an event of a kind that KindOf gave, and reports whether there was room.
func (x *Index[P]) Event(at int64, pid int, kind, name string, duration int64) bool {
	if len(x.events) == MaxEvents {
		x.lostEvents++
		return false
	}
	x.See(at)
	x.events = append(x.events, event{model.Event{Kind: kind, Name: name, Duration: time.Duration(max(0, duration))}, at, pid})
	return true
}

// maxNesting bounds the spans that are open on one track, and maxTracks the tracks.
const (
	maxNesting = 1 << 10
	maxTracks  = 1 << 16
)

// Begin opens a span. One without a kind is not kept, and only pairs with its End.
func (x *Index[P]) Begin(at int64, pid int, track, kind, name string) {
	key := spanKey{pid, track}
	open, kept := x.open[key], -1
	if kind != "" && x.Event(at, pid, kind, name, 0) {
		kept = len(x.events) - 1
	}
	if (kept >= 0 || len(open) > 0) && len(open) < maxNesting && len(x.open) < maxTracks {
		x.open[key] = append(open, kept)
	}
}

// InSpan reports whether any kept span is open. While none is, only Begin with a kind matters.
func (x *Index[P]) InSpan() bool { return len(x.open) > 0 }

// End closes the innermost span of a track.
func (x *Index[P]) End(at int64, pid int, track string) {
	key := spanKey{pid, track}
	open := x.open[key]
	if len(open) == 0 {
		return
	}
	if kept := open[len(open)-1]; kept >= 0 {
		x.events[kept].Duration = time.Duration(max(0, at-x.events[kept].at))
	}
	x.open[key] = open[:len(open)-1]
	if len(open) == 1 {
		delete(x.open, key)
	}
}

func (l *loader[P]) finishEvents() []model.Event {
	var events []model.Event
	for _, e := range l.events {
		e.Time = l.since(e.at)
		if l.identities[e.pid] != nil && e.pid != 0 {
			e.Proc = l.procOf(e.pid, e.at).ID
		}
		if e.Kind == model.EventMark && e.Duration > 0 {
			e.Kind = model.EventSpan
		}
		wellknown.InferMeaning(&e.Event)
		events = append(events, e.Event)
	}
	slices.SortStableFunc(events, func(a, b model.Event) int { return cmp.Compare(a.Time, b.Time) })
	l.events = nil
	if l.lostEvents > 0 {
		l.Warnings = append(l.Warnings, fmt.Sprintf("%d events past the limit of %d are left out", l.lostEvents, MaxEvents))
	}
	return events
}
