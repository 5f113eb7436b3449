// Package tui is the live view in a terminal.
package tui

import (
	"maps"
	"sync"

	"github.com/memcensus/memcensus/internal/model"
)

// Feed is the model.Sink that hands each dump to the view, and keeps nothing else.
type Feed struct {
	mutex sync.Mutex
	procs map[model.ProcessID]*model.ProcessInfo
	// latest holds the dump that the view has not taken yet.
	latest chan measurement
}

// measurement is a dump with its processes.
type measurement struct {
	dump  *model.Dump
	procs map[model.ProcessID]*model.ProcessInfo
}

// NewFeed returns an empty feed.
func NewFeed() *Feed {
	return &Feed{procs: map[model.ProcessID]*model.ProcessInfo{}, latest: make(chan measurement, 1)}
}

// Begin implements model.Sink.
func (f *Feed) Begin(model.Info) error { return nil }

// Proc implements model.Sink.
func (f *Feed) Proc(proc model.ProcessInfo) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.procs[proc.ID] = &proc
}

// Dump implements model.Sink. It never waits for the view.
func (f *Feed) Dump(dump *model.Dump, _ model.Totals) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if dump.Partial || len(dump.Processes) == 0 {
		return
	}
	select {
	case <-f.latest:
	default:
	}
	f.latest <- measurement{dump, maps.Clone(f.procs)}
	// A parent that has ended still names the program of its children.
	needed := map[model.ProcessID]bool{}
	for _, proc := range f.procs {
		for running := proc.Exit == nil; running && proc != nil && !needed[proc.ID]; proc = f.procs[proc.Parent] {
			needed[proc.ID] = true
		}
	}
	maps.DeleteFunc(f.procs, func(id model.ProcessID, _ *model.ProcessInfo) bool { return !needed[id] })
}

// Event implements model.Sink.
func (f *Feed) Event(model.Event) {}

// Poll implements model.Sink.
func (f *Feed) Poll(model.Poll) {}

// Spike implements model.Sink.
func (f *Feed) Spike(model.Spike) {}

// Flush implements model.Sink.
func (f *Feed) Flush() error { return nil }

// End implements model.Sink.
func (f *Feed) End(*model.End) error { return nil }
