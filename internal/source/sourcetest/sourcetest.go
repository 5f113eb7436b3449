// Package sourcetest stands in for the recorder in the tests and benchmarks of a single source.
package sourcetest

import (
	"slices"
	"sync"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/pace"
)

// Host is a source.Host that keeps the events.
type Host struct {
	start  time.Time
	budget *pace.Budget

	mutex  sync.Mutex
	events map[int][]model.Event
}

// NewHost returns a host with the default CPU budget, whose recording begins now.
func NewHost() *Host {
	start := time.Now()
	budget := pace.NewBudget(pace.DefaultShare, func() time.Duration { return time.Since(start) })
	return &Host{start: start, budget: budget, events: map[int][]model.Event{}}
}

// Start implements source.Host.
func (h *Host) Start() time.Time { return h.start }

// Budget implements source.Host.
func (h *Host) Budget() *pace.Budget { return h.budget }

// Backfill implements source.Host, and drops the dump.
func (h *Host) Backfill(*model.Dump) {}

// Event implements source.Host.
func (h *Host) Event(pid int, event model.Event) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.events[pid] = append(h.events[pid], event)
}

// Events returns those of one process so far.
func (h *Host) Events(pid int) []model.Event {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return slices.Clone(h.events[pid])
}
