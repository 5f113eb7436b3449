package recorder

import (
	"sync"
	"time"

	"github.com/memcensus/memcensus/internal/model"
)

// maxWaitingEvents bounds the memory that sources can fill between two polls.
const maxWaitingEvents = 1 << 16

// inbox is the source.Host of a recorder. It has a lock of its own, so that a
// source never waits for a deep read.
type inbox struct {
	start time.Time

	mutex   sync.Mutex
	waiting []pidEvent
}

type pidEvent struct {
	pid int
	model.Event
}

func (b *inbox) Start() time.Time { return b.start }

func (b *inbox) Event(pid int, event model.Event) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	switch {
	case len(b.waiting) < maxWaitingEvents:
		b.waiting = append(b.waiting, pidEvent{pid, event})
	case len(b.waiting) == maxWaitingEvents:
		b.waiting = append(b.waiting, pidEvent{Event: model.Event{Time: event.Time, Kind: model.EventMark, Name: "too many events: some were dropped"}})
	}
}

func (b *inbox) take() []pidEvent {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	events := b.waiting
	b.waiting = nil
	return events
}
