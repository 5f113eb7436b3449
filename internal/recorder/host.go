package recorder

import (
	"sync"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/pace"
)

// maxWaitingEvents bounds the memory that sources can fill between two polls.
const maxWaitingEvents = 1 << 16

// host is the source.Host of a recorder. Events wait under a lock of its own, so that a
// source never waits for a deep read.
type host struct {
	start    time.Time
	budget   *pace.Budget
	backfill func(*model.Dump)

	mutex   sync.Mutex
	waiting []pidEvent
}

type pidEvent struct {
	pid int
	model.Event
}

func (h *host) Start() time.Time          { return h.start }
func (h *host) Budget() *pace.Budget      { return h.budget }
func (h *host) Backfill(dump *model.Dump) { h.backfill(dump) }

func (h *host) Event(pid int, event model.Event) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	switch {
	case len(h.waiting) < maxWaitingEvents:
		h.waiting = append(h.waiting, pidEvent{pid, event})
	case len(h.waiting) == maxWaitingEvents:
		event = model.Event{Time: event.Time, Kind: model.EventMark, Name: "too many events: some were dropped"}
		h.waiting = append(h.waiting, pidEvent{0, event})
	}
}

func (h *host) take() []pidEvent {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	events := h.waiting
	h.waiting = nil
	return events
}
