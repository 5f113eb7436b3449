package viewmodel

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/present/prose"
	"github.com/memcensus/memcensus/internal/units"
)

// markerBuckets is about how many markers of one kind fit side by side.
const markerBuckets = 160

// requestedMarker is the kind of marker for the memory that a heap dump or a collection of ours has added.
const requestedMarker = "requested"

// Marker is an event under the timeline. It may stand for several that lie close together.
type Marker struct {
	Kind     string  `json:"kind"`
	Time     float64 `json:"time"`
	Duration float64 `json:"duration,omitzero"`
	Text     string  `json:"text"`
	Link     Params  `json:"link,omitzero"`

	others int
}

func (f *file) markers(w window) []Marker {
	events := f.events()
	if len(events) == 0 {
		return nil
	}
	width := max((min(w.to, max(f.summary().Duration, events[len(events)-1].Time))-w.from)/markerBuckets, 1)
	type place struct {
		kind   string
		bucket time.Duration
	}
	var markers []Marker
	taken := map[place]int{}
	captures := f.captures()
	for _, event := range events {
		if event.Time > w.to || event.Time+event.Duration < w.from {
			continue
		}
		at, duration := seconds(event.Time), seconds(event.Duration)
		if prose.DescribeGrowth(event.Added, event.Kept) != "" {
			text := fmt.Sprintf("+%s caused by memcensus, and not counted; %s stayed", units.Bytes(event.Added.OrZero()),
				units.Bytes(event.Kept.OrZero()))
			markers = append(markers, Marker{Kind: requestedMarker, Time: at, Duration: duration, Text: text})
		}
		here := place{event.Kind, max(event.Time, w.from) / width}
		if i, isTaken := taken[here]; isTaken {
			markers[i].others++
			if duration > markers[i].Duration {
				markers[i].Time, markers[i].Duration, markers[i].Text = at, duration, f.eventText(event)
			}
			continue
		}
		marker := Marker{Kind: event.Kind, Time: at, Duration: duration, Text: f.eventText(event)}
		if event.Kind == model.EventHeapDump {
			marker.Link = CaptureLink(slices.Index(captures, event))
		}
		taken[here], markers = len(markers), append(markers, marker)
	}
	for i := range markers {
		if markers[i].others > 0 {
			markers[i].Text += " (and " + units.Count(int64(markers[i].others)) + " more)"
		}
	}
	return markers
}

// CaptureLink returns the link to the n-th heap dump of a recording, or with -1 to the latest.
func CaptureLink(n int) Params {
	link := newLink("tab", "heap", "capture", "", "list", "", "class", "", "root", "", "object", "")
	if n >= 0 {
		link["capture"] = strconv.Itoa(n)
	}
	return link
}

func (f *file) captures() (captures []model.Event) {
	for _, event := range f.Events {
		if event.Kind == model.EventHeapDump {
			captures = append(captures, event)
		}
	}
	return captures
}

func (f *file) eventText(event model.Event) string {
	who := "the target"
	if event.Proc != 0 {
		who = f.Proc(event.Proc).Label()
	}
	switch event.Kind {
	case model.EventMark, model.EventSpan:
		return event.Name
	case model.EventStart, model.EventExec:
		return who + " started"
	case model.EventExit:
		return fmt.Sprintf("%s ended with %s", who, event.Name)
	case model.EventOOMKill:
		return "Out of memory: the kernel killed a process of " + who
	case model.EventDied:
		return who + ": " + event.Name
	case model.EventGap:
		return "No poll for " + units.Time(event.Duration)
	case model.EventGC:
		return fmt.Sprintf("GC %s in %s", event.Name, who)
	case model.EventTrack:
		return fmt.Sprintf("Tracking %s in %s", event.Name, who)
	case model.EventHeapDump:
		return fmt.Sprintf("Heap dump of %s in %s", who, filepath.Base(event.Name))
	}
	return fmt.Sprintf("%s %s in %s", event.Kind, event.Name, who)
}
